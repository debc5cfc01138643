from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, one_hot

from fedbench import (
    BatchedClient,
    Client,
    Graph,
    Labels,
    Method,
    Peer,
    Server,
    Weights,
    call_all,
    dropout,
    param,
)

from .._shared.embeddings import unit

HOPS, WIDTH, DROPOUT, LABEL_STEPS = 3, 64, 0.5, 10


@dataclass(frozen=True)
class Topology:
    """(1 - share) S + share P diag(1 / class sizes) P^T, for the GCN's S and the beliefs P."""

    graph: Graph
    beliefs: Tensor
    share: float

    def __matmul__(self, rows: Tensor) -> Tensor:
        by_class = self.beliefs.T @ rows / self.beliefs.sum(dim=0).clamp(min=1e-12)[:, None]
        return (self.graph.propagation @ rows).lerp(self.beliefs @ by_class, self.share)


def homophily_confidence(graph: Graph, labels: Labels, order: Tensor) -> float:
    """How many of one half of the training labels are found by spreading the other half."""
    given, held = order[: len(order) // 2], order[len(order) // 2 :]
    start = torch.zeros(graph.size, labels.classes)
    start[labels.nodes[given]] = one_hot(labels.y[given], labels.classes).float()
    spread = start
    for _ in range(LABEL_STEPS):
        spread = (start + graph.propagation @ spread) / 2
    return float((spread[labels.nodes[held]].argmax(dim=1) == labels.y[held]).float().mean())


def signed_messages(h: Tensor) -> Tensor:
    """Each node gains the rows that are more like it than is usual, and loses the others."""
    alike = unit(h.softmax(dim=1))
    usual = alike.mean(dim=0).square().sum()
    return h + (alike @ (alike.T @ h) - usual * h.sum(dim=0)) / len(h)


class HopMLP(nn.Module):
    """An MLP on [X, S X, ..., S^hops X]. It projects first, so that features stay sparse."""

    def __init__(self, features: int, classes: int, hops: int, layers: int) -> None:
        super().__init__()
        self.first = nn.ParameterList(
            nn.init.xavier_uniform_(torch.empty(features, WIDTH)) for _ in range(hops + 1)
        )
        widths = [WIDTH] * (layers - 1) + [classes]
        self.later = nn.ModuleList(nn.Linear(*shape) for shape in pairwise(widths))

    def forward(self, topology: Topology) -> Tensor:
        products: list[Tensor] = [topology.graph.x @ weight for weight in self.first]
        z, *nearer = products
        for product in nearer:
            z = product + topology @ z
        for layer in self.later:
            z = layer(dropout(z.relu(), DROPOUT, self.training))
        return z


class AdaClient(BatchedClient):
    method: "AdaFGL"

    def setup(self) -> None:
        self.networks: nn.ModuleList | None = None

    def personalise(self) -> None:
        """Follows `receive`, so the model is the global one."""
        self.beliefs = self.infer().logits.softmax(dim=1)
        order = torch.as_tensor(self.rng.permutation(len(self.labels)))
        self.confidence = homophily_confidence(self.graph, self.labels, order)
        shapes, sizes = [(HOPS, 2), (0, 3), (HOPS, 3)], (self.graph.x.shape[1], self.labels.classes)
        with self.own_draws():
            self.networks = nn.ModuleList(HopMLP(*sizes, *shape) for shape in shapes)
        self.own_optimizer = torch.optim.Adam(
            self.networks.parameters(), 0.01, weight_decay=5e-4, fused=True
        )
        self.log(homophily_confidence=self.confidence)

    def branches(self, networks: nn.ModuleList) -> list[Tensor]:
        """The logits from smoothed features, from a node's own, and after signed messages."""
        topology = Topology(self.graph, self.beliefs, self.method.knowledge)
        smooth, own, message = (network(topology) for network in networks)
        return [smooth, own, signed_messages(message)]

    def train_alone(self) -> None:
        assert self.networks
        for _ in range(self.clock.steps):
            logits = self.branches(self.networks.train())
            kept = mse_loss(logits[0].softmax(dim=1), self.beliefs)
            loss = sum((cross_entropy(z[self.labels.nodes], self.labels.y) for z in logits), kept)
            self.own_optimizer.zero_grad()
            loss.backward()
            self.own_optimizer.step()
            self.log(loss=loss)

    def adjust_logits(self, logits: Tensor) -> Tensor:
        if self.networks is None:
            return logits
        chances = torch.stack(self.branches(self.networks.eval())).softmax(dim=2)
        homophilous = (chances[0] + self.beliefs) / 2
        return chances.mean(dim=0).lerp(homophilous, self.confidence).clamp(min=1e-30).log()


class AdaServer(Server):
    method: "AdaFGL"

    def round(self, peers: Sequence[Peer]) -> None:
        if self.clock.round < self.clock.rounds_in(self.method.together):
            super().round(peers)
            return
        if self.clock.round == self.clock.rounds_in(self.method.together):
            training = [peer for peer in self.peers if peer.weight]
            call_all(training, Client.receive, self.weights)
            call_all(training, AdaClient.personalise)
            self.restart_selection()
        call_all(peers, AdaClient.train_alone)

    def scored(self, peer: Peer) -> Weights | None:
        is_alone = self.clock.round >= self.clock.rounds_in(self.method.together)
        return None if is_alone and peer.weight else self.weights


class AdaFGL(Method):
    """FedAvg first. Each client then trains alone, on a graph that the global model improves.

    The global model's beliefs link nodes of one class. A client trains three MLPs: on features that
    are smoothed over that graph, on a node's own, and with signed messages between like and unlike
    nodes. The better its labels spread over its edges, the more it predicts with the first and the
    global beliefs, rather than with the mean of all three.
    """

    citation = (
        "Li, Wu, Zhang, Sun, Li and Wang. AdaFGL: A New Paradigm for Federated Node Classification "
        "with Topology Heterogeneity. ICDE 2024."
    )
    marks = ("reimplementation",)
    departures = (
        "The authors build two dense matrices over all pairs of nodes. We store each as a product "
        "of thin factors, so that the cost is linear in the nodes. As a result, the matrix of the "
        "global model's predictions is normalised separately from the edges and has no threshold, "
        "and positive and negative messages are not rescaled separately.",
        "Links that come from the global model's predictions have half of the graph's weight. The "
        "authors' code gives them 0.95 and the real edges 0.05, before it normalises.",
        "A node's signed message is the mean of all nodes' outputs, each multiplied by how much "
        "more or less similar it is to that node than usual. These weights come only from the "
        "network's own outputs. The authors' code takes a fifth of those weights from the global "
        "model's links, and applies a softmax to each sum.",
        "Every client blends the homophilous and the heterophilous branch by its homophily "
        "confidence. The authors' code trains only one branch on each client, and chooses the "
        "homophilous one if the confidence is at least 0.9.",
        "The networks use ReLU, where the authors use PReLU.",
        "The authors' two branches share one network on smoothed features here. The loss that "
        "keeps it close to the global model compares probabilities.",
        "The second stage starts from the last global model. The authors' code starts from the one "
        "with the best validation score.",
        "The two stages divide the run's rounds between them, and only a round of the second stage "
        "can be selected.",
    )
    client = AdaClient
    server = AdaServer

    together: float = param(
        0.5,
        search=(0.5, 0.8),
        minimum=0,
        maximum=1,
        doc="share of the rounds that are federated; 1 is FedAvg",
    )
    knowledge: float = param(
        0.5, search=(0.1, 0.5), minimum=0, maximum=1, doc="the beliefs' share of the graph"
    )
