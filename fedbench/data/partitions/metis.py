from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...seeds import Rng
from ..arrays import Array
from ..graph_data import GraphData
from ..partitioner import Partitioner


class Metis(Partitioner):
    """Parts of equal size with few edges between them."""

    citation = (
        "Karypis and Kumar. A Fast and High Quality Multilevel Scheme for Partitioning Irregular "
        "Graphs. SIAM J. Sci. Comput. 1998."
    )

    def assign(self, graph: GraphData, clients: int, rng: Rng) -> Sequence[Array]:
        try:
            import pymetis
        except ImportError:
            raise InputError(
                "the metis partition needs pymetis, which is not installed. "
                "Run `conda install -c conda-forge pymetis`, or use --partition louvain."
            ) from None
        adjacency = pymetis.CSRAdjacency(graph.adjacency.indptr, graph.adjacency.indices)
        options = pymetis.Options(seed=int(rng.integers(2**31)))
        part = np.asarray(pymetis.part_graph(clients, adjacency, options=options).vertex_part)
        return [np.flatnonzero(part == client) for client in range(clients)]
