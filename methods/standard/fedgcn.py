from dataclasses import replace

import torch
from torch import Tensor

from fedbench import (
    Ability,
    BatchedClient,
    Method,
    Offer,
    Server,
    SparseMatrix,
    param,
    relay_sums,
)

from .._shared.enlarge import Features, stacked
from .._shared.neighbours import as_rows


class GCNClient(BatchedClient):
    """Its own nodes come first, and then their neighbours at other clients."""

    method: "FedGCN"

    def offer_degrees(self) -> Offer:
        own, foreign = self.cut_edges
        self.foreign, places = foreign.unique(return_inverse=True)
        self.cut, self.border = torch.stack([own, places + self.graph.size]), own.unique()
        ends = torch.cat([self.graph.edges[1], own])
        self.degrees = 1.0 + torch.bincount(ends, minlength=self.graph.size)
        return Offer(self.ids[self.border], self.degrees[self.border, None], self.foreign)

    def take_degrees(self, degrees: Tensor) -> None:
        """A neighbour that no client holds has none, and then counts for nothing."""
        degrees = torch.cat([self.degrees, degrees.flatten()])
        self.scale = degrees.masked_fill(degrees == 0, torch.inf).rsqrt()

    def normalised(self, edges: Tensor, size: int) -> SparseMatrix:
        """The uncut graph's propagation, on the own nodes' loops and these edges."""
        source, target = torch.cat([edges, torch.arange(len(self.ids)).expand(2, -1)], dim=1)
        values = self.scale[source] * self.scale[target]
        return SparseMatrix.from_entries(target, source, values, (size, size))

    def offer_features(self) -> Offer:
        """What its nodes add to the first layer of each foreign node that another client needs."""
        size, x = len(self.ids), self.graph.x
        everyone, is_wide = torch.cat([self.ids, self.foreign]), self.method.hops == 2
        outside = torch.arange(size, len(everyone))
        given = torch.cat([self.border, outside]) if is_wide else outside
        spread = self.normalised(torch.cat([self.graph.edges, self.cut], dim=1), len(everyone))
        sums = spread.to_scipy()[given.numpy(force=True), :size] @ as_rows(x)
        rows = (
            torch.as_tensor(sums.toarray())
            if isinstance(x, Tensor)
            else SparseMatrix.from_scipy(sums)
        )
        return Offer(everyone[given], rows, everyone if is_wide else self.ids)

    def take_features(self, sums: Features) -> None:
        graph, size = self.graph, sums.shape[0]
        if self.method.hops == 2:
            edges = torch.cat([graph.edges, self.cut, self.cut.flip(0)], dim=1)
            blank = torch.zeros(len(self.foreign), graph.x.shape[1], dtype=graph.x.dtype)
            graph = replace(graph, x=stacked([graph.x, blank]), edges=edges)
        self.graph = replace(graph, operator=self.normalised(graph.edges, size), foreign_sums=sums)


class GCNServer(Server):
    method: "FedGCN"

    def setup(self) -> None:
        if self.method.hops:
            relay_sums(self.peers, GCNClient.offer_degrees, GCNClient.take_degrees)
            relay_sums(self.peers, GCNClient.offer_features, GCNClient.take_features)


class FedGCN(Method):
    """Before training, clients exchange the sums of features that their cut edges would carry.

    With one hop, each node's first layer is that of the uncut graph. With two, so is that of its
    neighbours at other clients, and a GCN of two layers gives the uncut graph's output. Training
    is FedAvg's, and needs no further exchange.
    """

    tasks = ("node", "link")
    citation = (
        "Yao, Jin, Ravi and Joe-Wong. FedGCN: Convergence-Communication Tradeoffs in Federated "
        "Training of Graph Convolutional Networks. NeurIPS 2023."
    )
    shares_data = True
    departures = (
        "Clients exchange sums of features, as in the paper. The authors' code instead gives each "
        "client the subgraph within one or two hops of its nodes, including the raw features.",
        "The sums are not encrypted. A sum over a single neighbour reveals that neighbour's "
        "features.",
        "The sums are normalised by the uncut graph's degrees, which are exchanged first. The "
        "authors' code counts degrees within that subgraph, so those of its outermost nodes can be "
        "too low.",
        "With one hop, later layers use only the client's own nodes. In the authors' code they "
        "also use the foreign neighbours.",
        "The server's average uses the protocol's client weights. The authors' code weights all "
        "clients equally.",
        "Under selfgcn, a foreign node's weight on itself is left out, since that would need its "
        "own features. The output is then close to the uncut graph's, but not equal.",
    )
    client = GCNClient
    server = GCNServer

    hops: int = param(
        2,
        search=(1, 2),
        minimum=0,
        maximum=2,
        doc="hops of neighbours whose sums are exchanged; 0 is FedAvg",
    )

    def uses_cut_edges(self) -> bool:
        return self.hops > 0

    def needs(self) -> set[Ability]:
        return {Ability.OPERATOR, Ability.FOREIGN_SUMS} if self.hops else set()
