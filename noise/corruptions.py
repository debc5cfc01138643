"""Wrong edges and wrong features."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fedbench import Corruption, GraphData, check_size, param, unlinked_pairs


class Edges(Corruption):
    """Drops a share of a client's edges, adds as many between random nodes, or does both."""

    how: Literal["rewire", "add", "drop"] = param("rewire", doc="rewire keeps their number")

    def apply(self, graph: GraphData, rate: float, rng: np.random.Generator) -> GraphData:
        edges = graph.edges()
        edges = rng.permutation(edges[edges[:, 0] < edges[:, 1]])
        # Rounded at random, so that a small graph gets its share on average.
        count = int(rate * len(edges) + rng.random())
        kept = edges if self.how == "add" else edges[count:]
        added = unlinked_pairs(graph, 0 if self.how == "drop" else count, rng)
        return graph.changed(edges=np.concatenate([kept, added]))


class Features(Corruption):
    """Sets a share of the features' entries to 0, or mixes all with Gaussian noise.

    Noise gives sqrt(1 - rate) x + sqrt(rate) s e, where e is standard normal and s the column's
    root mean square on the client. So the rate is the noise's share of the energy.
    """

    how: Literal["mask", "noise"] = param("mask", doc="noise makes sparse features dense")

    def apply(self, graph: GraphData, rate: float, rng: np.random.Generator) -> GraphData:
        x = graph.features.copy()
        if self.how == "mask":
            values: NDArray[Any] = x.data if sparse.issparse(x) else x
            values[rng.random(values.shape) < rate] = 0
            return graph.changed(features=x)
        check_size("a client's noisy features", 8 * x.shape[0] * x.shape[1], 3)
        x = x.toarray() if sparse.issparse(x) else x
        noise = rng.standard_normal(x.shape) * np.sqrt(np.square(x).mean(axis=0))
        return graph.changed(features=(1 - rate) ** 0.5 * x + rate**0.5 * noise)
