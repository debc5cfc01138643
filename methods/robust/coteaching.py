from typing import Literal

import torch
from torch import Tensor

from fedbench import ALL_TASKS, Client, Graph, Method, Model, ModelFactory, Oracle, Output, param

from .._shared.losses import node_losses
from .._shared.small_losses import Ranking, easiest

WARMUP, HIGHEST_ESTIMATE = 0.1, 0.5


class Twins(Model):
    def __init__(self, first: Model, second: Model) -> None:
        super().__init__()
        self.first, self.second = first, second

    def forward(self, graph: Graph) -> Output:
        first, second = self.first(graph), self.second(graph)
        return Output(first.logits + second.logits, first.hidden)


class CoTeachingClient(Client):
    method: "CoTeaching"
    model: Twins

    def setup(self) -> None:
        self.start = 0
        self.forget: float | None = self.method.forget
        if self.method.rate == "oracle":
            self.forget = self.true_noise.rate
        elif self.method.rate == "estimated":
            self.start, self.forget = self.clock.rounds_in(WARMUP), None

    def train(self) -> None:
        if self.forget is None and self.clock.round >= self.start:
            contradicted = self.infer().logits[self.labels.nodes].argmax(dim=1) != self.labels.y
            self.forget = min(HIGHEST_ESTIMATE, float(contradicted.float().mean()))
        super().train()

    def drop_share(self) -> float:
        since_start = self.clock.progress - self.start / self.clock.rounds
        return (self.forget or 0) * min(1, since_start / self.method.ramp)

    def objective(self) -> Tensor:
        a, b = (
            node_losses(twin(self.graph).logits[self.labels.nodes], self.labels.y)
            for twin in (self.model.first, self.model.second)
        )
        return self.exchange(a, b, self.drop_share()).sum()

    def exchange(self, a: Tensor, b: Tensor, drop: float) -> Tensor:
        """Each network's mean loss on the nodes that the other finds easiest."""
        easy_for_a, easy_for_b = (
            easiest(each, 1 - drop, self.labels, self.method.ranking) for each in (a, b)
        )
        kept = torch.bincount(self.labels.y[easy_for_a], minlength=self.labels.classes)
        self.log(drop_share=drop, kept_per_class=kept)
        self.flag(~(easy_for_a | easy_for_b), doubts=a + b)
        return torch.stack([a[easy_for_b].mean(), b[easy_for_a].mean()])


class CoTeaching(Method):
    """Two networks, each of which learns from the nodes that the other finds easiest.

    Both are averaged, each on its own, and the sum of their logits predicts. Nodes that both drop
    count as flagged.

    Each descends its mean CE on the share 1 - forget * min(1, progress / ramp) of each label's
    training nodes on which the other's CE is smallest.
    """

    tasks = ALL_TASKS
    paper_name = "Co-teaching"
    citation = (
        "Han, Yao, Yu, Niu, Xu, Hu, Tsang and Sugiyama. Co-teaching: Robust Training of Deep "
        "Neural Networks with Extremely Noisy Labels. NeurIPS 2018."
    )
    departures = (
        "The paper's method is centralised, and we run it under FedAvg. We predict with both "
        "networks together, whereas the authors score each one alone.",
        "The paper drops a share of the labels that equals the true noise rate, which you get with "
        "rate=oracle. Our default is 0.2, whatever the noise.",
        "The option rate=estimated is not from the paper. After a tenth of the rounds, it sets the "
        "rate to the share of labels that the global model contradicts, up to 0.5.",
        "The authors' code divides the mean loss by the number of nodes a second time. We do not.",
        "Losses are ranked separately for each label, and at least one node of each is kept. The "
        "paper ranks all nodes together (ranking=all). But a class that is rare on a client has "
        "high losses, so that drops the whole class, even if its labels are right.",
    )
    client = CoTeachingClient

    forget: float = param(
        0.2, search=(0.1, 0.2, 0.3, 0.5), minimum=0, maximum=1, doc="share of nodes dropped (f)"
    )
    ramp: float = param(
        0.05, search=(0.05, 0.15, 0.3), above=0, doc="share of the run over which dropping grows"
    )
    rate: Literal["fixed", "estimated", "oracle"] = param(
        "fixed", doc="where the share to drop comes from; only fixed uses forget"
    )
    ranking: Ranking = param("class", doc="rank losses within each class, or over all nodes")

    def build(self, backbone: ModelFactory) -> Model:
        return Twins(backbone(), backbone())

    def oracles(self) -> set[Oracle]:
        return {Oracle.TRUE_NOISE} if self.rate == "oracle" else set()
