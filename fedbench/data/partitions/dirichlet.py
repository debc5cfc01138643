from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...plugins.params import param
from ...seeds import Rng
from ..arrays import Array, groups
from ..graph_data import GraphData
from ..partitioner import Partitioner

ATTEMPTS = 100


class Dirichlet(Partitioner):
    """Label skew: each class is dealt out in shares drawn from a Dirichlet distribution.

    Edges play no part. A draw that leaves a client empty is repeated, up to 100 times.
    """

    alpha: float = param(above=0, doc="0.1 gives each client few classes, and 100 an even mix")

    def assign(self, graph: GraphData, clients: int, rng: Rng) -> Sequence[Array]:
        owner = np.zeros(graph.size, dtype=np.int64)
        for _ in range(ATTEMPTS):
            for nodes in groups(graph.labels):
                sizes = rng.multinomial(len(nodes), rng.dirichlet([self.alpha] * clients))
                owner[rng.permutation(nodes)] = np.repeat(np.arange(clients), sizes)
            if len(np.unique(owner)) == clients:
                return groups(owner)
        raise InputError(
            "every draw left a client without nodes. Use fewer clients or a larger alpha."
        )
