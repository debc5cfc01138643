from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fedbench import (
    ALL_TASKS,
    BatchedClient,
    Client,
    Method,
    Output,
    Peer,
    Server,
    Targets,
    call_all,
    call_each,
    floor_share,
    param,
    squared_distance,
)

from .._shared.groups import guarded, high_group
from .._shared.losses import no_targets, node_losses, smallest

FEWEST_NODES, BLOCK = 6, 512


def distances(points: Tensor) -> Iterator[Tensor]:
    """Between all points, a block of rows at a time."""
    for block in points.double().split(BLOCK):
        yield torch.cdist(block, points.double(), compute_mode="donot_use_mm_for_euclid_dist")


def intrinsic_dimensions(points: Tensor, neighbours: int) -> Tensor:
    """The LID of each distinct point, where its nearest distances differ enough to give one."""
    # Nodes with one neighbourhood get one prediction, up to rounding.
    first_twins = torch.cat([(block < 1e-6).int().argmax(dim=1) for block in distances(points)])
    points = points[first_twins == torch.arange(len(points))]
    k = min(neighbours, len(points) - 1)
    nearest = torch.cat([b.topk(k + 1, largest=False).values[:, 1:] for b in distances(points)])
    log_sums = (nearest / nearest[:, -1:]).log().sum(dim=1)
    return -k / log_sums[log_sums <= -1e-6]


class CorrClient(BatchedClient):
    method: "FedCorr"

    def setup(self) -> None:
        self.y = self.labels.y.clone()
        self.noise_level = 0.0

    def training_nodes(self) -> int:
        return len(self.labels)

    def targets(self) -> Targets:
        return no_targets(self.labels)  # since mixup joins rows

    def extra_loss(self, out: Output) -> Tensor:
        logits = out.logits[self.labels.nodes]
        if self.method.mixup:
            share, other = self.rng.beta(1, 1), torch.tensor(self.rng.permutation(len(logits)))
            mixed = share * logits + (1 - share) * logits[other]
            loss = share * cross_entropy(mixed, self.y)
            loss = loss + (1 - share) * cross_entropy(mixed, self.y[other])
        else:
            loss = cross_entropy(logits, self.y)
        if self.noise_level and self.clock.round < self.clock.rounds_in(self.method.sweeps):
            pull = self.method.pull * self.noise_level
            loss = loss + pull * squared_distance(self.model, self.received)
        return loss

    def examine(self, neighbours: int) -> float | None:
        """Stores each node's loss under the trained model, and returns the mean LID."""
        logits = self.infer().logits[self.labels.nodes]
        self.losses = node_losses(logits, self.y)
        if len(logits) < FEWEST_NODES or not logits.isfinite().all():
            return None
        dimensions = intrinsic_dimensions(logits.softmax(dim=1), neighbours)
        return float(dimensions.mean()) if len(dimensions) else None

    def correct(self, is_noisy: bool) -> float:
        """Returns the estimated noise level (mu_k)."""
        self.noise_level = float(high_group(self.losses).double().mean()) if is_noisy else 0.0
        if is_noisy:
            count = floor_share(self.method.relabel * self.noise_level, len(self.y))
            self.relabel(smallest(-self.losses, count))
        return self.noise_level

    def relabel(self, among: Tensor | None = None) -> None:
        """Takes the received model's word wherever it is confident."""
        bar = self.method.confidence
        if bar is None:
            bar = 0.9 if self.labels.classes == 2 else 0.5
        confidence, guesses = self.infer().logits[self.labels.nodes].softmax(dim=1).max(dim=1)
        edits = (confidence > bar) & (guesses != self.y) & (True if among is None else among)
        self.log(edits_per_class=torch.bincount(self.y[edits], minlength=self.labels.classes))
        self.y = torch.where(edits, guesses, self.y)
        self.flag(self.y != self.labels.y)


class CorrServer(Server):
    method: "FedCorr"

    def setup(self) -> None:
        sizes = call_all(self.peers, CorrClient.training_nodes)
        self.neighbours = min(
            [self.method.neighbours, *(n - 1 for n in sizes if n >= FEWEST_NODES)]
        )
        self.dimensions: dict[Peer, list[float]] = defaultdict(list)
        self.noise_levels = {peer: 0.0 for peer in self.peers if peer.weight}
        self.noisy: list[Peer] = []

    def round(self, peers: Sequence[Peer]) -> None:
        second = self.clock.rounds_in(self.method.sweeps)
        third = second + self.clock.rounds_in(self.method.finetuning)
        if self.clock.round < second:
            self.sweep(peers)
        elif self.clock.round < third:
            clean = [
                peer for peer, level in self.noise_levels.items() if level <= self.method.clean
            ]
            self.log(clean_clients=len(clean))
            super().round([peer for peer in peers if peer in clean or not clean])
        else:
            if self.clock.round == third:
                call_all(self.noisy, Client.receive, self.weights)
                call_all(self.noisy, CorrClient.relabel)
            super().round(peers)

    def sweep(self, peers: Sequence[Peer]) -> None:
        for peer in (peers[index] for index in self.rng.permutation(len(peers))):
            self.weights = self.train(peer)
            if (dimension := peer.call(CorrClient.examine, self.neighbours)) is not None:
                self.dimensions[peer].append(dimension)
        scored = [peer for peer in self.peers if peer in self.dimensions]
        scores = torch.tensor([fmean(self.dimensions[peer]) for peer in scored])
        high = guarded(high_group(scores), scores) if self.method.guard else high_group(scores)
        self.noisy = [peer for peer, is_high in zip(scored, high, strict=True) if is_high]
        self.flag(self.noisy, dict(zip(scored, scores.tolist(), strict=True)))
        call_all([peer for peer in peers if peer in self.noisy], Client.receive, self.weights)
        levels = call_each(peers, CorrClient.correct, [peer in self.noisy for peer in peers])
        self.noise_levels.update(zip(peers, levels, strict=True))


class FedCorr(Method):
    """Finds noisy clients by the intrinsic dimension (LID) of their predictions, and relabels.

    Stage 1: clients train one after another; those of high LID estimate their noise level, are
    pulled towards the global model by it, and relabel their worst nodes. Stage 2: FedAvg among the
    clean clients, whose model then relabels the noisy ones. Stage 3: FedAvg among all. Edited
    labels count as flagged nodes.

    LID = -k / sum_i ln(r_i / r_k) over the distances r to the k nearest predictions. A client's
    noise level mu is the share of its nodes in the higher of two Gaussians over their losses. In
    stage 1 its loss is the mixup CE + pull * mu * ||v - w||^2.
    """

    tasks = ALL_TASKS
    citation = (
        "Xu, Chen, Quek and Chong. FedCorr: Multi-Stage Federated Learning for Label Noise "
        "Correction. CVPR 2022."
    )
    departures = (
        "In stage 1, one pass over all clients counts as one round. The three stages take 5%, 50% "
        "and 45% of the rounds.",
        "A client keeps its optimiser's state between rounds, as with every method here. The "
        "authors' code makes a new optimiser for each local update.",
        "Mixup is applied to the logits, because mixing a node's features would also change the "
        "messages to its neighbours.",
        "The proximal term is a squared distance and acts at every step, and the losses are true "
        "cross-entropies. In the authors' code, the proximal term has no effect if all nodes form "
        "one batch.",
        "All clients estimate their LID from the same number of neighbours, and a client with "
        "fewer than 6 training nodes is never flagged. A client's LIDs are averaged over the "
        "rounds of stage 1 instead of summed, so that missing a round does not make it look clean.",
        "Under partial participation, a round of stage 1 visits only its participants. A client "
        "that no such round visited counts as clean.",
        "It assumes that some clients are clean, so it divides the clients into two groups even if "
        "all are equally noisy. With guard=true, which is not from the paper, no client is flagged "
        "unless the noisy group's mean LID is at least 20% above the other's.",
        "A node is relabelled only if the model's confidence is above 0.9. The authors' 0.5 suits "
        "clients that hold most classes. Here the model of stage 1 or 2 has often seen only a few "
        "classes, and at 0.5 it overwrites the right labels of the others.",
    )
    client = CorrClient
    server = CorrServer

    sweeps: float = param(
        0.05, search=(0.05, 0.1, 0.2), minimum=0, maximum=1, doc="share of rounds in stage 1"
    )
    finetuning: float = param(0.5, minimum=0, maximum=1, doc="share of rounds in stage 2")
    confidence: float | None = param(
        0.9,
        search=(0.5, 0.7, 0.9),
        minimum=0,
        maximum=1,
        doc="needed to relabel (theta); none is 0.5, or 0.9 with two classes",
    )
    pull: float = param(
        5.0, search=(0.0, 0.5, 5.0), minimum=0, doc="weight of the proximal term in stage 1 (beta)"
    )
    relabel: float = param(
        0.5, minimum=0, maximum=1, doc="share of the suspect labels that a sweep may correct"
    )
    clean: float = param(0.1, minimum=0, maximum=1, doc="highest noise level in stage 2 (kappa)")
    neighbours: int = param(20, minimum=2, doc="largest number of neighbours for the LID (k)")
    mixup: bool = param(True, doc="use mixup in all three stages")
    guard: bool = param(False, doc="flag nobody unless the groups differ clearly")
