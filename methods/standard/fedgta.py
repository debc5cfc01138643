import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fedbench import BatchedClient, Method, Peer, call_all, param

from .._shared.embeddings import cosines
from .._shared.personal import MixingServer

TEMPERATURE = 20


@dataclass(frozen=True)
class Summary:
    confidence: float
    moments: Tensor


class GTAClient(BatchedClient):
    method: "FedGTA"

    def propagate(self, predictions: Tensor) -> Tensor:
        start = self.with_labels(predictions)
        spread, labels = start, self.with_labels(torch.zeros_like(start))
        for _ in range(self.method.steps):
            spread = 0.5 * (self.graph.propagation @ spread) + 0.5 * start + labels
        return spread

    def with_labels(self, rows: Tensor) -> Tensor:
        observed = one_hot(self.labels.y, self.labels.classes).to(rows.dtype)
        return rows.index_copy(0, self.labels.nodes, observed)

    def summarise(self) -> Summary:
        spread = self.propagate(self.infer().logits.softmax(dim=1))
        return Summary(self.confidence(spread), self.moments(spread))

    def confidence(self, spread: Tensor) -> float:
        soft = self.with_labels((spread / TEMPERATURE).softmax(dim=1))
        degree = torch.bincount(self.graph.edges[1], minlength=self.graph.size)
        return float((degree * (1 / math.e + soft * (soft + 1e-8).log()).sum(dim=1)).sum())

    def moments(self, spread: Tensor) -> Tensor:
        raw = self.with_labels(spread.softmax(dim=1))
        central = raw - raw.mean(dim=0)
        kinds = {"raw": [raw], "central": [central], "hybrid": [raw, central]}[self.method.moments]
        powers = [kind.expand(self.method.orders, -1, -1).cumprod(dim=0) for kind in kinds]
        return torch.cat(powers).mean(dim=1).flatten()


class GTAServer(MixingServer):
    method: "FedGTA"

    def mixing(self, peers: list[Peer]) -> Tensor:
        summaries = call_all(peers, GTAClient.summarise)
        moments = torch.stack([summary.moments for summary in summaries])
        alike = cosines(moments, moments).clamp(-1, 1) > self.method.threshold
        shares = alike.fill_diagonal_(True) * torch.tensor([s.confidence for s in summaries])
        totals = shares.sum(dim=1, keepdim=True)
        return torch.where(totals > 0, shares / totals, torch.eye(len(peers)))


class FedGTA(Method):
    """Averages, for each client, the models of clients with a similar label topology.

    A client spreads its labels and predictions over its graph, and sends moments of the result and
    a smoothing confidence. Its next model is the confidence-weighted mean over the clients whose
    moments have a cosine above the threshold with its own. That personal model is scored.

    Spreading repeats Y = (S Y + Y_0) / 2 + labels. The confidence is the sum over nodes and classes
    of degree * (1 / e + p ln p), with p = softmax(Y / 20). The moments are the raw and central ones
    of softmax(Y), up to `orders`. In both, a training node has its label.
    """

    citation = (
        "Li, Wu, Zhang, Zhu, Li and Wang. FedGTA: Topology-aware Averaging for Federated Graph "
        "Learning. PVLDB 2023."
    )
    departures = (
        "Labels are propagated as in the authors' code, and the moments are taken of the last step "
        "only. The defaults come from OpenFGL, because the authors' differ between data sets and "
        "are for another backbone.",
        "In the propagation, training nodes start from their observed labels, and all other nodes "
        "from the model's predictions.",
        "A client's smoothing confidence is nearly the sum of its nodes' degrees, so it cannot "
        "detect noisy clients.",
        "A client that has not trained yet gets FedAvg's average.",
    )
    client = GTAClient
    server = GTAServer
    ignores = ("averaging", "server_optimizer")

    threshold: float = param(
        0.5, search=(0.3, 0.5, 0.7, 0.9), doc="least cosine to mix (epsilon); at 1 nobody does"
    )
    orders: int = param(10, search=(5, 10, 20), minimum=1, doc="highest moment (M)")
    moments: Literal["raw", "central", "hybrid"] = param("hybrid", doc="hybrid takes both kinds")
    steps: int = param(5, minimum=0, doc="steps of label propagation (T)")
