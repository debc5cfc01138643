import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import networkx
import torch
from torch import Tensor

from fedbench import (
    ALL_TASKS,
    BatchedClient,
    Method,
    Peer,
    Server,
    Weights,
    call_all,
    param,
)

from .._shared.embeddings import cosines


@dataclass
class Cluster:
    members: list[Peer]
    weights: Weights


def warping_distance(a: Sequence[float], b: Sequence[float]) -> float:
    """The root of the least sum of squared differences along a monotone alignment."""
    costs = [0.0] + [math.inf] * len(b)
    for x in a:
        before, costs = costs, [math.inf]
        for j, y in enumerate(b):
            costs.append((x - y) ** 2 + min(before[j], before[j + 1], costs[j]))
    return math.sqrt(costs[-1])


def minimum_cut(affinity: Tensor) -> tuple[float, list[list[int]]]:
    """The cut's weight and its two sides, the side of the first row first."""
    weights, graph = affinity.clamp(min=0).tolist(), networkx.Graph()
    pairs = combinations(range(len(weights)), 2)
    graph.add_weighted_edges_from((k, j, weights[k][j]) for k, j in pairs)
    value, sides = networkx.stoer_wagner(graph)
    return value, sorted(map(sorted, sides))


class GCFLClient(BatchedClient):
    def gradient_norm(self) -> float:
        return float(Weights.gradients_of(self.model).flatten().norm())


class GCFLServer(Server):
    method: "GCFL"

    def setup(self) -> None:
        self.clusters = [Cluster([peer for peer in self.peers if peer.weight], self.weights)]
        self.updates: dict[Peer, Tensor] = {}
        self.norms: dict[Peer, list[float]] = defaultdict(list)
        self.limits: tuple[float, float] | None = None

    def download(self, peer: Peer) -> Weights:
        holding = (cluster for cluster in self.clusters if peer in cluster.members)
        return next(holding, max(self.clusters, key=lambda c: len(c.members))).weights

    def scored(self, peer: Peer) -> Weights:
        return self.download(peer)

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        uploads = {peer: upload - self.download(peer) for peer, upload in uploads.items()}
        for peer, update in uploads.items():
            self.updates[peer] = update.flatten()
        if self.method.plus:
            norms = call_all(uploads, GCFLClient.gradient_norm)
            for peer, norm in zip(uploads, norms, strict=True):
                self.norms[peer].append(norm)
        self.clusters = [part for cluster in self.clusters for part in self.divided(cluster)]
        for cluster in self.clusters:
            if present := [peer for peer in cluster.members if peer in uploads]:
                step = Weights.mean((uploads[p] for p in present), (p.weight for p in present))
                cluster.weights = cluster.weights + step
        self.log(clusters=len(self.clusters))
        if self.clock.is_last_round:
            self.log(mixing=self.mixing())

    def divided(self, cluster: Cluster) -> list[Cluster]:
        """Splits a cluster whose mean update has settled although its members still move."""
        members, method = cluster.members, self.method
        if len(members) < 3 or any(peer not in self.updates for peer in members):
            return [cluster]
        updates = torch.stack([self.updates[peer] for peer in members])
        mean, largest = float(updates.mean(dim=0).norm()), float(updates.norm(dim=1).max())
        self.log(mean_update=mean, largest_update=largest)
        if self.clock.round < method.warmup or self.limits is None:
            self.limits = (
                method.relative * mean if method.settled is None else method.settled,
                2 * method.relative * mean if method.moving is None else method.moving,
            )
        if self.clock.round < method.warmup:
            return [cluster]
        is_due = mean < self.limits[0] and largest > self.limits[1]
        if not is_due or (
            method.plus and any(len(self.norms[p]) < method.history for p in members)
        ):
            return [cluster]
        affinity = self.norm_affinity(members) if method.plus else 1 + cosines(updates, updates)
        self.norms.clear()
        return [
            Cluster([members[k] for k in side], cluster.weights)
            for side in minimum_cut(affinity)[1]
        ]

    def norm_affinity(self, members: Sequence[Peer]) -> Tensor:
        series = torch.tensor([self.norms[peer][-self.method.history :] for peer in members])
        if self.method.standardize:
            spread = series.std(dim=1, correction=0, keepdim=True)
            series = series / spread.masked_fill(spread == 0, 1)
        rows = series.tolist()
        distances = torch.tensor([[warping_distance(a, b) for b in rows] for a in rows])
        return distances.max() - distances

    def mixing(self) -> Tensor:
        shares = torch.zeros(len(self.peers), len(self.peers))
        for cluster in self.clusters:
            ids = torch.tensor([peer.id for peer in cluster.members])
            weights = torch.tensor([peer.weight for peer in cluster.members])
            shares[ids[:, None], ids] = weights / weights.sum()
        return shares


class GCFL(Method):
    """Splits the federation into clusters of clients whose updates agree, each with its own model.

    A cluster splits when its mean update is short but some member's is long. The halves are the
    minimum cut of 1 + the cosines of the updates. GCFL+ (`gcfl+`) cuts by the dynamic time warping
    distances between the clients' recent gradient norms instead.
    """

    tasks = ALL_TASKS
    citation = (
        "Xie, Ma, Xiong and Yang. Federated Graph Classification over Non-IID Graphs. NeurIPS 2021."
    )
    departures = (
        "The paper classifies whole graphs, and its code keeps the first and last layers private. "
        "Here the whole model is shared, whatever the task.",
        "The authors' code reports each client's best test score over the splits of the clusters. "
        "Here one round is selected on validation labels, as for every method.",
        "Under partial participation, a cluster is judged by each member's latest update. A client "
        "without training nodes gets the largest cluster's model.",
        "The two thresholds for splitting a cluster are relative to the size of the updates at the "
        "end of the warm-up. The authors set absolute thresholds for each data set. Their usual "
        "ones, settled=0.05:moving=0.1, are so far below our updates that no cluster ever splits.",
    )
    with_plus: ClassVar = {"plus": True}
    client = GCFLClient
    server = GCFLServer
    ignores = ("server_optimizer",)

    settled: float | None = param(None, minimum=0, doc="a shorter mean update has settled (eps1)")
    moving: float | None = param(None, minimum=0, doc="some member's update must be longer (eps2)")
    relative: float = param(
        1.0,
        search=(0.5, 1, 2),
        above=0,
        doc="if unset, eps1 is this times the warm-up's last mean update, and eps2 twice that",
    )
    warmup: int = param(20, minimum=1, doc="rounds without any split")
    plus: bool = param(False, doc="use GCFL+, which compares series of gradient norms")
    history: int = param(5, search=(5, 10), minimum=1, doc="gradient norms that GCFL+ compares (L)")
    standardize: bool = param(False, doc="GCFL+ divides each series by its standard deviation")
