from collections.abc import Sequence

import torch
from torch import Tensor

from fedbench import (
    Ability,
    BatchedClient,
    Method,
    Peer,
    Server,
    SparseMatrix,
    Targets,
    call_all,
    call_each,
    param,
)

from .._shared.neighbours import nearest


def fused(places: Sequence[Tensor], rows: Sequence[Tensor], shares: Sequence[float]) -> Tensor:
    """For each node, the weighted mean of its holders' rows."""
    nodes = torch.cat(list(places))
    weights = torch.cat([torch.full([len(p), 1], s) for p, s in zip(places, shares, strict=True)])
    weighted = torch.cat([torch.cat(list(rows)) * weights, weights], dim=1)
    totals = weighted.new_zeros(int(nodes.max()) + 1, weighted.shape[1]).index_add(
        0, nodes, weighted
    )
    return totals[:, :-1] / totals[:, -1:]


def pseudo_graph(h: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each node's edges from those of largest product with it, and their weights, summing to 1."""
    nodes = torch.arange(len(h))
    target, source = nearest(h, nodes, nodes, count)
    weights = (h[target] * h[source]).sum(dim=1).relu()
    totals = weights.new_zeros(len(h)).index_add(0, target, weights).clamp(min=1e-12)
    return torch.stack([source, target]), weights / totals[target]


class GLClient(BatchedClient):
    method: "FedGL"

    def setup(self) -> None:
        self.plain = self.graph
        self.guessed = self.guesses = torch.zeros(0, dtype=torch.int64)

    def node_ids(self) -> Tensor:
        return self.ids

    def logits(self) -> Tensor:
        return self.infer().logits

    def receive_labels(self, labels: Tensor) -> None:
        """-1 where the federation is not sure."""
        self.guessed = self.unlabelled[labels[self.unlabelled] >= 0]
        self.guesses = labels[self.guessed]
        self.log(pseudo_labels=len(self.guessed))

    def receive_edges(self, edges: Tensor, weights: Tensor) -> None:
        own = self.plain.propagation
        assert isinstance(own, SparseMatrix)
        source, target = torch.cat([torch.stack([own.pattern.columns, own.pattern.rows]), edges], 1)
        values = torch.cat([own.values, self.method.graph * weights])
        self.graph = self.graph.with_operator(
            SparseMatrix.from_entries(target, source, values, own.shape)
        )

    def before_training(self) -> None:
        """The loss is the mean over the labels, plus `pseudo` times that over the guesses."""
        nodes = torch.cat([self.labels.nodes, self.guessed])
        weights = torch.full([len(nodes)], len(nodes) / len(self.labels))
        weights[len(self.labels) :] = self.method.pseudo * len(nodes) / max(1, len(self.guessed))
        self.all_labels = Targets(nodes, torch.cat([self.labels.y, self.guesses]), weights)

    def targets(self) -> Targets:
        return self.all_labels if self.method.pseudo else super().targets()


class GLServer(Server):
    method: "FedGL"

    def setup(self) -> None:
        self.ids = call_all(self.peers, GLClient.node_ids)

    def round(self, peers: Sequence[Peer]) -> None:
        super().round(peers)
        ids, shares = [self.ids[peer.id] for peer in peers], [peer.weight for peer in peers]
        places = torch.cat(ids).unique(return_inverse=True)[1].split(list(map(len, ids)))
        logits = call_all(peers, GLClient.logits)
        chance, labels = fused(places, [z.softmax(dim=1) for z in logits], shares).max(dim=1)
        labels[chance <= self.method.confidence] = -1
        call_each(peers, GLClient.receive_labels, [labels[each] for each in places])
        if self.method.graph:
            edges, weights = pseudo_graph(fused(places, logits, shares), self.method.neighbours)
            parts = [_among(each, edges, weights, len(labels)) for each in places]
            call_each(peers, GLClient.receive_edges, *zip(*parts, strict=True))


def _among(nodes: Tensor, edges: Tensor, weights: Tensor, size: int) -> tuple[Tensor, Tensor]:
    own = torch.full([size], -1).index_copy(0, nodes, torch.arange(len(nodes)))[edges]
    is_inside = (own >= 0).all(dim=0)
    return own[:, is_inside], weights[is_inside]


class FedGL(Method):
    """The server fuses the clients' predictions into pseudo-labels, and into a pseudo-graph.

    The probabilities of a node's holders are averaged, and a confident result becomes a label in
    the next round. The pseudo-graph links each node to those whose logits have the largest product
    with its own, and a client adds its part of that to its propagation. It was made for clients
    that share nodes; on others, each learns from its own predictions.
    """

    citation = (
        "Chen, Xu, Hu, Zheng and Zhang. FedGL: Federated Graph Learning Framework with "
        "Global Self-Supervision. Information Sciences 657, 2024."
    )
    departures = (
        "No code by the authors was found, so it follows the paper and OpenFGL.",
        "The defaults come from OpenFGL, which has the pseudo-graph switched off. The paper uses "
        "graph=1.",
        "Pseudo-labels are renewed in every round. OpenFGL intends that too, but keeps those of "
        "the first round.",
        "The pseudo-graph has no self-loops, and only its rows are normalised. If there are over "
        "4,096 nodes, each chooses its neighbours among at most 4,096 of them.",
    )
    client = GLClient
    server = GLServer

    pseudo: float = param(
        0.1, search=(0.1, 0.2, 0.5), minimum=0, doc="weight of the pseudo-labels' loss (alpha)"
    )
    confidence: float = param(
        0.5,
        search=(0.5, 0.7, 0.9),
        minimum=0,
        maximum=1,
        doc="lowest confidence of a pseudo-label (lambda)",
    )
    graph: float = param(0.0, minimum=0, doc="weight of the pseudo-graph (beta)")
    neighbours: int = param(100, minimum=1, doc="neighbours of a node in the pseudo-graph (s)")

    def needs(self) -> set[Ability]:
        return {Ability.OPERATOR} if self.graph else set()
