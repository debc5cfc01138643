from collections.abc import Mapping

import torch

from fedbench import ALL_TASKS, BatchedClient, Method, Peer, Server, Weights, param


class DynClient(BatchedClient):
    method: "FedDyn"

    def setup(self) -> None:
        self.drift = self.received.zeros()

    def before_training(self) -> None:
        self.centre = self.received - self.drift

    def adjust_gradients(self) -> None:
        self.weights.gradients().add_(self.displacement(), alpha=self.method.strength)

    def after_training(self) -> None:
        self.drift = self.displacement()

    @torch.no_grad()
    def displacement(self) -> Weights:
        """Return v - w + h_k."""
        return self.weights - self.centre


class DynServer(Server):
    def setup(self) -> None:
        self.drift, self.average = self.weights.zeros(), self.weights

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        self.average = Weights.mean(uploads.values(), [peer.weight for peer in uploads])
        # The drift is a mean over all clients, so it moves by the participants' share only.
        self.drift += sum(peer.weight for peer in uploads) * (self.average - self.weights)
        for name in self.buffers:
            self.drift[name].zero_()
        self.weights = self.average + self.drift
        self.log(drift_norm=self.drift.flatten().norm())

    def scored(self, peer: Peer) -> Weights:
        return self.average


class FedDyn(Method):
    """Gives each client a regulariser that moves its optimum towards the global one.

    With h_k the sum of a client's past displacements, each step adds alpha * (v - w + h_k) to the
    gradient. The server sends down the average plus the mean of all h_k, and the average itself is
    scored. alpha = 0 is not FedAvg: the server's term then acts as undamped momentum.
    """

    tasks = ALL_TASKS
    citation = (
        "Acar, Zhao, Matas, Mattina, Whatmough and Saligrama. Federated Learning Based on Dynamic "
        "Regularization. ICLR 2021."
    )
    departures = (
        "The server's average uses the protocol's client weights. The authors' code weights all "
        "clients equally and scales alpha by a client's size, which has the same fixed point.",
        "Clients use the authors' plain SGD under every protocol. The server's term acts as nearly "
        "undamped momentum, so training diverges if the clients add momentum or Adam.",
        "Gradients are clipped to the length that --clip sets. The method assumes that clients "
        "solve their local problems almost exactly, which a few steps cannot do.",
    )
    client = DynClient
    server = DynServer

    optimizer: str | None = param(
        "sgd:lr=0.1", doc="the clients' optimiser; none follows --optimizer"
    )
    strength: float = param(
        0.01, search=(0.001, 0.01, 0.1, 1.0), minimum=0, doc="weight of the regulariser (alpha)"
    )
