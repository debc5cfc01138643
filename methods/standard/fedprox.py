from fedbench import ALL_TASKS, BatchedClient, Method, param


class ProxClient(BatchedClient):
    method: "FedProx"

    def adjust_gradients(self) -> None:
        """Add the term's gradient, which is faster than having autograd find it for a `penalty`."""
        for name, weight in self.weights.items():
            if weight.grad is not None:
                weight.grad.add_(weight.data - self.received[name], alpha=self.method.mu)


class FedProx(Method):
    """Adds a proximal term, which pulls local weights towards the global ones.

    The local loss gains (mu / 2) ||v - w||^2. Its gradient is 0 at a round's first step, so with
    few local steps and a small mu the results stay close to FedAvg's.
    """

    tasks = ALL_TASKS
    citation = (
        "Li, Sahu, Zaheer, Sanjabi, Talwalkar and Smith. Federated Optimization in Heterogeneous "
        "Networks. MLSys 2020."
    )
    departures = (
        "The proximal term is minimised by the protocol's optimiser. The authors' code uses plain "
        "SGD.",
        "All clients take equally many steps, unless --stragglers is given.",
    )
    client = ProxClient

    mu: float = param(
        0.01,
        search=(0.001, 0.01, 0.1, 1.0),
        minimum=0,
        doc="weight of the proximal term; 0 is FedAvg",
    )
