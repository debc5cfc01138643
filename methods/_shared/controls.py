"""Control variates: each client's gradient is moved towards the federation's mean gradient."""

from collections.abc import Sequence

from fedbench import Client, Peer, Server, Weights, call_all


class ControlClient(Client):
    """Its control c_k is the mean of its uncorrected gradients in its latest round."""

    def setup(self) -> None:
        super().setup()
        self.control = self.received.zeros()

    def receive_control(self, global_control: Weights) -> None:
        self.correction = global_control - self.control
        self.gradient_sum = self.control.zeros()

    def adjust_gradients(self) -> None:
        super().adjust_gradients()
        self.gradient_sum += Weights.gradients_of(self.model)
        self.correction.add_to_gradients(self.model)

    def refresh_control(self) -> Weights:
        """Returns the change in c_k."""
        before, self.control = self.control, self.gradient_sum / self.clock.steps
        return self.control - before


class ControlServer(Server):
    """Keeps c = sum_k p_k c_k over all clients, absent ones too."""

    def setup(self) -> None:
        super().setup()
        self.control = self.weights.zeros()

    def round(self, peers: Sequence[Peer]) -> None:
        call_all(peers, ControlClient.receive_control, self.control)
        super().round(peers)
        for peer, change in zip(peers, call_all(peers, ControlClient.refresh_control), strict=True):
            self.control += peer.weight * change
        self.log(control_norm=self.control.flatten().norm())
