import math
from collections import Counter
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fedbench import (
    ALL_TASKS,
    BatchedClient,
    Client,
    Method,
    Peer,
    Server,
    Targets,
    Weights,
    call_all,
    call_each,
    param,
)

from .._shared.groups import guarded, high_group
from .._shared.losses import node_losses

TEMPERATURE, RAMP, MIXTURE_SEEDS = 0.8, 0.39, range(9)
ABSENT = -1e4
"""The log prior of a class that a client lacks, which so takes no part in its training."""


class NoRoClient(BatchedClient):
    method: "FedNoRo"

    def setup(self) -> None:
        self.is_noisy = False
        counts = self.labels.counts()
        self.present = counts > 0
        self.log_prior = (counts / counts.sum()).log().where(self.present, ABSENT)

    def class_losses(self) -> Tensor:
        """The mean loss of each observed class; NaN for an absent one."""
        losses = node_losses(self.infer().logits[self.labels.nodes], self.labels.y)
        totals = losses.new_zeros(self.labels.classes).index_add(0, self.labels.y, losses)
        return totals / self.labels.counts()

    def receive_flag(self, is_noisy: bool) -> None:
        self.is_noisy = is_noisy

    def before_training(self) -> None:
        if self.is_noisy:
            logits = self.infer().logits[self.labels.nodes] / TEMPERATURE
            if self.method.teacher_prior:
                logits = logits + self.log_prior
            self.teacher = logits.softmax(dim=1) * self.present

    def teacher_weight(self) -> float:
        since = self.clock.round - self.clock.rounds_in(self.method.warmup)
        ramp = min(1, max(0, since / (RAMP * self.clock.rounds)))
        return self.method.teacher * math.exp(-5 * (1 - ramp) ** 2)

    def targets(self) -> Targets:
        """A soft target gives the gradient of the mixture of KL and cross-entropy."""
        y = self.labels.y
        if self.is_noisy:
            self.log(teacher_weight=(weight := self.teacher_weight()))
            y = weight * self.teacher + (1 - weight) * one_hot(y, self.labels.classes)
        return Targets(self.labels.nodes, y, offsets=self.log_prior)


def filled(losses: Tensor) -> Tensor:
    """A missing cell takes its column's smallest value, or 0 if nobody has the class."""
    least = losses.nan_to_num(nan=math.inf).amin(dim=0).nan_to_num(posinf=0)
    return torch.where(losses.isnan(), least, losses)


def rescaled(losses: Tensor) -> Tensor:
    """Each column from 0 to 1; a constant one is 0."""
    low, high = losses.aminmax(dim=0)
    return torch.where(high > low, (losses - low) / (high - low), 0)


def distance(a: Weights, b: Weights) -> float:
    return sum(float(torch.dist(a[name], b[name])) for name in a)


class NoRoServer(Server):
    method: "FedNoRo"

    def setup(self) -> None:
        self.noisy: set[Peer] = set()

    def round(self, peers: Sequence[Peer]) -> None:
        if self.clock.round == self.clock.rounds_in(self.method.warmup):
            self.detect([peer for peer in self.peers if peer.weight])
        super().round(peers)

    def detect(self, peers: Sequence[Peer]) -> None:
        call_all(peers, Client.receive, self.weights)
        losses = torch.stack(call_all(peers, NoRoClient.class_losses))
        points = rescaled(filled(losses))
        splits = Counter(tuple(high_group(points, seed, 1e-3).tolist()) for seed in MIXTURE_SEEDS)
        high = torch.tensor(splits.most_common(1)[0][0])
        if self.method.guard:
            high = guarded(high, filled(losses))
        self.noisy = {peer for peer, is_high in zip(peers, high, strict=True) if is_high}
        call_each(peers, NoRoClient.receive_flag, high.tolist())
        self.flag(self.noisy, dict(zip(peers, points.sum(dim=1).tolist(), strict=True)))
        self.log(filled_cells=losses.isnan().sum())

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        self.weights = Weights.mean(uploads.values(), self.shares(uploads))

    def shares(self, uploads: Mapping[Peer, Weights]) -> list[float]:
        """A noisy client counts less the further it is from the nearest clean one."""
        clean = [upload for peer, upload in uploads.items() if peer not in self.noisy]
        gaps = {
            peer: min((distance(uploads[peer], other) for other in clean), default=0)
            for peer in self.noisy & uploads.keys()
        }
        widest = max(gaps.values(), default=0) or 1
        return [peer.weight * math.exp(-gaps.get(peer, 0) / widest) for peer in uploads]


class FedNoRo(Method):
    """Finds noisy clients by their per-class losses, then distils into them and trusts them less.

    All clients train with logits adjusted by their own class prior. After a warm-up, a mixture
    splits them once into clean and noisy. A noisy client then learns more and more from the global
    model, and its weight in the average falls with its distance from the clean ones.

    A noisy client's loss is a * KL(softmax(z_global / 0.8) || p) + (1 - a) * CE, with p = softmax(z
    + ln prior) and a rising to `teacher`. Its weight is multiplied by exp(-d / max d), where d is
    its distance from the nearest clean upload.
    """

    tasks = ALL_TASKS
    citation = (
        "Wu, Yu, Jiang, Cheng and Yan. FedNoRo: Towards Noise-Robust Federated Learning by "
        "Addressing Class Imbalance and Label Noise Heterogeneity. IJCAI 2023."
    )
    departures = (
        "A client keeps its optimiser's state between rounds, as with every method here. The "
        "authors' code makes a new optimiser in each round.",
        "The Gaussian mixture has diagonal covariances, with 0.001 added. Full covariances would "
        "be singular with so few clients.",
        "It assumes that some clients are clean, so it divides the clients into two groups even if "
        "all are equally noisy. With guard=true, which is not from the paper, no client is flagged "
        "unless the noisy group's mean loss is at least 20% above the other's.",
        "Detecting the noisy clients costs every client one extra download, even under partial "
        "participation.",
        "As in the authors' code, the student's logits include the client's class prior and the "
        "teacher's do not. So a flagged client keeps pushing its common classes down, and among "
        "clients with different classes the later rounds score less. teacher_prior=true, which is "
        "not from the paper, adds the prior to both.",
    )
    client = NoRoClient
    server = NoRoServer
    newer = (*Method.newer, "teacher_prior")

    warmup: float = param(
        0.1,
        search=(0.1, 0.2, 0.3),
        minimum=0,
        maximum=1,
        doc="share of the rounds spent on warm-up",
    )
    teacher: float = param(
        0.8, search=(0.5, 0.8), minimum=0, maximum=1, doc="final weight of the teacher (w_max)"
    )
    guard: bool = param(False, doc="flag nobody unless the groups differ clearly")
    teacher_prior: bool = param(False, doc="add the client's log prior to the teacher's logits too")
