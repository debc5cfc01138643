from collections.abc import Iterator, Sequence
from typing import Literal

import torch
from torch import Tensor

from fedbench import BatchedClient, Method, Server, call_all, call_each, param

from .._shared.embeddings import unit
from .._shared.enlarge import Features, enlarged, rows_of, stacked
from .._shared.neighbours import largest

BLOCK = 256
"""Nodes whose cosines with all others are held at once."""


class GNNClient(BatchedClient):
    def node_ids(self) -> Tensor:
        return self.ids

    def features(self) -> Features:
        return self.graph.x

    def edges(self) -> Tensor:
        return self.graph.edges

    def borrow(self, features: Features, own: Tensor, new: Tensor) -> None:
        self.graph = enlarged(self.graph, features, own, new)
        self.log(borrowed_nodes=features.shape[0], added_edges=len(own))


def shared_links(held: Tensor, edges: Tensor) -> Tensor:
    """The edges that lead from a node of `held` to one outside it."""
    return edges[:, torch.isin(edges[0], held) & ~torch.isin(edges[1], held)]


def similar_links(held: Tensor, x: Features, most: int, threshold: float) -> Tensor:
    """From each node of `held` to the outside nodes of highest cosine; on a tie, the lowest."""
    links = []
    for nodes, cosines in _cosines(held, x):
        cosines[:, held] = -torch.inf
        row, other = largest(cosines, most, above=threshold)
        links.append(torch.stack([nodes[row], other]))
    return torch.cat(links, dim=1)


def _cosines(held: Tensor, x: Features) -> Iterator[tuple[Tensor, Tensor]]:
    blocks = torch.arange(x.shape[0]).split(8 * BLOCK)
    lengths = torch.cat([rows_of(x, block).to_dense().norm(dim=1) for block in blocks])
    lengths = lengths.masked_fill(lengths == 0, torch.inf)
    for nodes in held.split(BLOCK):
        products = (x @ unit(rows_of(x, nodes).to_dense()).T).T
        # Rounded, so that equal cosines tie, and one that equals the threshold is not above it.
        yield nodes, (products / lengths).round(decimals=5).contiguous()


class GNNServer(Server):
    """Plays the matcher once, and is FedAvg's server from then on."""

    method: "FedGNN"

    def setup(self) -> None:
        ids = call_all(self.peers, GNNClient.node_ids)
        # Nodes are numbered in the order of their ids, once each, whoever holds them.
        known, numbers = torch.cat(ids).unique(return_inverse=True)
        holdings = numbers.split([len(each) for each in ids])
        rows = torch.zeros_like(known).scatter_reduce(
            0, numbers, torch.arange(len(numbers)), "amax"
        )
        x = rows_of(stacked(call_all(self.peers, GNNClient.features)), rows)
        overlap = len(known) < len(numbers)
        loans = []
        for held, (source, target) in zip(holdings, self.links(holdings, x, overlap), strict=True):
            borrowed, new = target.unique(return_inverse=True)
            own = torch.zeros_like(known).index_copy(0, held, torch.arange(len(held)))[source]
            loans.append((rows_of(x, borrowed), own, new))
        call_each(self.peers, GNNClient.borrow, *zip(*loans, strict=True))

    def links(self, holdings: Sequence[Tensor], x: Features, overlap: bool) -> list[Tensor]:
        method = self.method
        if method.rule == "similar" or (method.rule == "auto" and not overlap):
            return [
                similar_links(held, x, method.neighbours, method.threshold) for held in holdings
            ]
        pairs = zip(holdings, call_all(self.peers, GNNClient.edges), strict=True)
        edges = torch.cat([held[own] for held, own in pairs], dim=1)
        return [shared_links(held, edges).unique(dim=1) for held in holdings]


class FedGNN(Method):
    """FedAvg on subgraphs that were enlarged, once, with unlabelled nodes of other clients.

    Where clients overlap, a shared node brings along its neighbours from the other holders.
    Otherwise each node is linked to the nodes of other clients that have the most similar features.
    """

    citation = (
        "Wu, Wu, Cao, Huang and Xie. FedGNN: Federated Graph Neural Network for Privacy-Preserving "
        "Recommendation. arXiv 2102.04925."
    )
    departures = (
        "The paper predicts ratings, and each of its clients is one user. We found no code for the "
        "version that later papers run on nodes, so this adaptation and its defaults are our "
        "reconstruction.",
        "Before training, raw features go to the server and from there to other clients, and this "
        "counts as traffic. The paper instead shares noisy learnt embeddings in every epoch.",
        "The edges that the partition cut are never used.",
    )
    shares_data = True
    marks = ("reconstruction",)
    client = GNNClient
    server = GNNServer

    threshold: float = param(
        0.5, search=(0.3, 0.5, 0.7), doc="cosine similarity above which two nodes are linked"
    )
    neighbours: int = param(5, search=(1, 5), minimum=1, doc="most links for each node (q)")
    rule: Literal["auto", "shared", "similar"] = param(
        "auto", doc="auto is shared if any node has two holders"
    )
