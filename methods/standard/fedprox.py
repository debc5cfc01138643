from torch import Tensor

from fedbench import ALL_TASKS, Client, Method, Output, param, squared_distance


class ProxClient(Client):
    method: "FedProx"
    takes_batches = True

    def loss(self, out: Output) -> Tensor:
        pull = self.method.mu / 2 * squared_distance(self.model, self.received)
        self.log(proximal=pull)
        return super().loss(out) + pull


class FedProx(Method):
    """Pulls local weights towards the global ones.

    The local loss gains (mu / 2) ||v - w||^2. Its gradient is 0 at a round's first step, so with
    few local steps and a small mu the results stay close to FedAvg's.
    """

    tasks = ALL_TASKS
    citation = (
        "Li, Sahu, Zaheer, Sanjabi, Talwalkar and Smith. Federated Optimization in Heterogeneous "
        "Networks. MLSys 2020."
    )
    departures = (
        "The term passes through the protocol's optimiser. The authors' code uses plain SGD.",
        "Stragglers that take fewer steps are not simulated.",
    )
    client = ProxClient

    mu: float = param(
        0.01, search=(0.001, 0.01, 0.1, 1.0), minimum=0, doc="strength of the pull; 0 is FedAvg"
    )
