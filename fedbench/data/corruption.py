"""Wrong edges and wrong features, which each client's data may have."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..errors import InputError
from ..plugins.params import param
from ..plugins.plugin import Kind
from ..seeds import Rng
from .arrays import Array, groups
from .graph_data import Given, GraphData
from .noise import Uneven


class Corruption(Uneven):
    """Spoils the edges or the features of a client's graph."""

    plugin_kind = Kind.CORRUPTIONS
    rate: float = param(minimum=0, maximum=1, doc="share of edges or features that it reaches")
    bare_parameter = "rate"

    def apply(self, graph: GraphData, rate: float, rng: Rng) -> GraphData:
        """One client's graph at that client's rate. Make it with `graph.changed`."""
        raise NotImplementedError

    def check(self) -> None:
        self._check_spread(self.rate)

    def is_clean(self) -> bool:
        return not (self.rate and self.clients)


def corrupted(
    graph: GraphData, corruption: Corruption, owner: Array, rng: Rng, piece: Array | None = None
) -> GraphData:
    """`owner` names each node's client. Each piece, by default a client, is spoilt by itself."""
    rates = (corruption.rate + corruption._shifts(owner.max() + 1, rng)).clip(min=0)
    piece = owner if piece is None else piece
    edges, parts = graph.edges(), groups(piece)
    # Nothing that spoils a graph may know its labels.
    blind = replace(graph, labels=np.full(graph.size, -1), given=Given())
    found, features = [edges[piece[edges[:, 0]] != piece[edges[:, 1]]]], []
    for nodes, own_rng in zip(parts, rng.spawn(len(parts)), strict=True):
        part, client = blind.subgraph(nodes), owner[nodes[0]]
        if client >= 0 and rates[client]:
            part = corruption.apply(part, float(rates[client]), own_rng)
        if not isinstance(part, GraphData) or part.size != len(nodes):
            raise InputError(f"{type(corruption).__name__}.apply must return `graph.changed(...)`.")
        found.append(nodes[part.edges()])
        features.append(part.features)
    if any(map(sparse.issparse, features)):
        stacked = sparse.vstack(list(map(sparse.csr_array, features)), "csr")
    else:
        stacked = np.vstack(features)
    in_order = stacked[np.concatenate(parts).argsort()]
    return graph.changed(features=in_order, edges=np.concatenate(found))
