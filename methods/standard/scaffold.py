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
        "A control variate is the mean of a round's gradients. The paper computes it from how far "
        "the weights have moved, which is the same under plain SGD without weight decay. With "
        "momentum or Adam, the paper's formula would be far too large.",
        "The control variates are averaged with the same client weights as the models.",
        "The paper's convergence results are for plain SGD, without momentum or Adam.",
    )
    client = ControlClient
    server = ScaffoldServer

    server_lr: float = param(
        1.0, search=(0.5, 1.0), above=0, doc="the server's step towards the average; 1 reaches it"
    )
