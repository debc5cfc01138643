from collections.abc import Mapping

from fedbench import (
    ALL_TASKS,
    BatchedClient,
    Method,
    Peer,
    Server,
    Weights,
    call_all,
    call_each,
    param,
)


class NovaClient(BatchedClient):
    def training_rows(self) -> int:
        return len(self.labels)

    def receive_steps(self, steps: int) -> None:
        self.steps = steps

    def local_steps(self) -> int:
        return self.steps

    def finished_steps(self) -> int:
        return self.clock.finished_steps(self.id, self.steps)


class NovaServer(Server):
    method: "FedNova"

    def setup(self) -> None:
        sizes = call_all(self.peers, NovaClient.training_rows)
        usual = sum(sizes) / sum(map(bool, sizes))
        factors = [size / usual if self.method.uneven else 1 for size in sizes]
        steps = [max(1, round(self.clock.steps * factor)) for factor in factors]
        call_each(self.peers, NovaClient.receive_steps, steps)
        self.log(steps=steps)

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        before, shares = self.weights, [peer.weight for peer in uploads]
        super().aggregate(uploads)
        steps = dict(zip(uploads, call_all(uploads, NovaClient.finished_steps), strict=True))
        usual = sum(peer.weight * steps[peer] for peer in uploads) / sum(shares)
        updates = ((each - before) * (usual / steps[peer]) for peer, each in uploads.items())
        averaged = {name: self.weights[name] for name in self.buffers}
        self.weights = Weights(before + Weights.mean(updates, shares) | averaged)


class FedNova(Method):
    """Divides each update by its number of steps, so that busy clients do not pull harder.

    With tau_k steps on client k, w gains (sum_k p_k tau_k) sum_k p_k (v_k - w) / tau_k. If all
    take equally many, as clients of equal size do without `--stragglers`, it is FedAvg.
    """

    tasks = ALL_TASKS
    citation = (
        "Wang, Liu, Liang, Joshi and Poor. Tackling the Objective Inconsistency Problem in "
        "Heterogeneous Federated Optimization. NeurIPS 2020."
    )
    departures = (
        "A client's number of steps is proportional to its training nodes, as it is with the "
        "paper's whole epochs. The numbers are scaled so that their mean is the protocol's local "
        "steps, and are then rounded, but never below 1.",
        "The authors' code resets the momentum in each round, and corrects tau_k for that. Here "
        "the momentum is kept between rounds, so all steps have about the same weight, and tau_k "
        "is simply their number. We use that number under Adam too, which their code does not "
        "offer.",
        "We have not implemented the authors' optional proximal term.",
        "The statistics of batch norm are averaged as under FedAvg. The authors' network has no "
        "batch norm.",
    )
    client = NovaClient
    server = NovaServer

    uneven: bool = param(True, doc="false gives all clients the same steps")
