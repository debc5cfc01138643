from collections.abc import Sequence

from ...errors import InputError
from ...seeds import Rng
from ..arrays import Array, groups
from ..graph_data import GraphData
from ..partitioner import Partitioner


class Given(Partitioner):
    """The clients that your own graph names in its `client` column."""

    def assign(self, graph: GraphData, clients: int, rng: Rng) -> Sequence[Array]:
        if graph.given.clients is None:
            raise InputError("this graph has no `client` column. Choose another --partition.")
        parts = groups(graph.given.clients)
        if len(parts) < clients:
            raise InputError("some clients lie outside the largest component. Use --component all.")
        return parts
