from collections.abc import Mapping

from fedbench import ALL_TASKS, Method, Peer, Weights, param

from .._shared.controls import ControlClient, ControlServer


class ScaffoldServer(ControlServer):
    method: "Scaffold"

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        before, rate = self.weights, self.method.server_lr
        super().aggregate(uploads)
        averaged = {name: self.weights[name] for name in self.buffers}
        self.weights = Weights((1 - rate) * before + rate * self.weights | averaged)


class Scaffold(Method):
    """Corrects client drift with control variates.

    Each local step adds c - c_k to the gradient, where c_k is the client's mean gradient in its
    latest round and c is the weighted mean of all c_k. Controls travel with the weights, which
    doubles the traffic.
    """

    tasks = ALL_TASKS
    paper_name = "SCAFFOLD"
    citation = (
        "Karimireddy, Kale, Mohri, Reddi, Stich and Suresh. SCAFFOLD: Stochastic Controlled "
        "Averaging for Federated Learning. ICML 2020."
    )
    departures = (
        "A control is the mean of the round's gradients. Under plain SGD without weight decay "
        "that equals the paper's update from the weights' displacement. With momentum or Adam the "
        "displacement would be far too large.",
        "Controls are averaged with the same client weights as the models.",
        "The paper's convergence results are for plain SGD, without momentum or Adam.",
    )
    client = ControlClient
    server = ScaffoldServer

    server_lr: float = param(
        1.0, search=(0.5, 1.0), above=0, doc="the server's step towards the average; 1 reaches it"
    )
