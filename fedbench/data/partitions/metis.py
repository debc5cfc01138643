import ctypes
import os
from collections.abc import Sequence
from functools import cache

import numpy as np

from ...errors import InputError
from ...seeds import Rng
from ..arrays import Array
from ..graph_data import GraphData
from ..partitioner import Partitioner

GLIBC_FIRST_DRAW = 1804289383


class Metis(Partitioner):
    """Parts of equal size with few edges between them."""

    citation = (
        "Karypis and Kumar. A Fast and High Quality Multilevel Scheme for Partitioning Irregular "
        "Graphs. SIAM J. Sci. Comput. 1998."
    )
    departures = (
        "Up to 8 parts come from recursive bisection, and more from the k-way method, as is "
        "pymetis's default. FED-PUB's code takes the k-way method for any number.",
    )

    def variant(self) -> str | None:
        return _c_library()

    follows_edges = True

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


@cache
def _c_library() -> str | None:
    """METIS draws from C's `rand`, which each C library makes in its own way. None for glibc's."""
    library = ctypes.CDLL("msvcrt" if os.name == "nt" else None)
    library.srand(1)
    first = library.rand()
    return None if first == GLIBC_FIRST_DRAW else f"METIS with rand {first}"
