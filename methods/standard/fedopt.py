from fedbench import ALL_TASKS, Method, param


class FedAvgM(Method):
    """FedAvg with momentum on the server.

    With d the global weights less the clients' average, m = momentum * m + d and w = w - rate * m.
    """

    tasks = ALL_TASKS
    citation = (
        "Hsu, Qi and Brown. Measuring the Effects of Non-Identical Data Distribution for Federated "
        "Visual Classification. arXiv 1909.06335."
    )

    optimizer: str | None = param(
        "sgd:lr=0.3", doc="the clients' optimiser; momentum on both sides diverges"
    )
    server_momentum: float = param(
        0.9,
        search=(0.5, 0.7, 0.9),
        minimum=0,
        below=1,
        doc="the server's momentum (beta); 0 is FedAvg",
    )
    server_lr: float = param(1.0, search=(0.3, 1.0), above=0, doc="the server's rate")

    def optimizer_on_server(self) -> str:
        return f"sgd:lr={self.server_lr}:momentum={self.server_momentum}"


class FedAdam(Method):
    """The server takes the global weights less the clients' average for a gradient, under Adam."""

    tasks = ALL_TASKS
    citation = (
        "Reddi, Charles, Zaheer, Garrett, Rush, Konečný, Kumar and McMahan. Adaptive Federated "
        "Optimization. ICLR 2021."
    )
    departures = (
        "Clients use the protocol's optimiser, as FedAvg's do. The paper uses plain SGD.",
        "The server's two running means start at 0, and are corrected for that bias, as in the "
        "authors' code. Their algorithm listing has no such correction.",
    )

    server_lr: float = param(
        0.01, search=(0.003, 0.01, 0.03, 0.1), above=0, doc="the server's rate (eta)"
    )
    tau: float = param(
        0.001, search=(1e-4, 1e-3, 1e-2), above=0, doc="smaller differences are not magnified"
    )

    def optimizer_on_server(self) -> str:
        return f"adam:lr={self.server_lr}:eps={self.tau}:beta2=0.99"


class FedYogi(FedAdam):
    """FedAdam with Yogi on the server, whose steps grow more slowly once the differences shrink."""

    def optimizer_on_server(self) -> str:
        return f"yogi:lr={self.server_lr}:eps={self.tau}:beta2=0.99"
