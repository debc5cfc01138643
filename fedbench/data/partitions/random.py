from collections.abc import Sequence

import numpy as np

from ...seeds import Rng
from ..arrays import Array
from ..graph_data import GraphData
from ..partitioner import Partitioner


class Random(Partitioner):
    """Equal clients of random nodes: the same classes everywhere, and most edges cut."""

    def assign(self, graph: GraphData, clients: int, rng: Rng) -> Sequence[Array]:
        return np.array_split(rng.permutation(graph.size), clients)
