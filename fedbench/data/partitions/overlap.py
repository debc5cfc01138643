from collections.abc import Sequence

from ...errors import InputError
from ...plugins.params import param
from ...seeds import Rng
from ..arrays import Array
from ..graph_data import GraphData
from ..partitioner import Partitioner
from .metis import Metis


class Overlap(Partitioner):
    """METIS parts, from each of which five clients draw half the nodes independently.

    A node has the same role and observed label in every client that holds it, and is scored once
    for each. About one node in 32 is in no client.
    """

    citation = (
        "Baek, Jeong, Jin, Yoon and Hwang. Personalized Subgraph Federated Learning. ICML 2023."
    )

    copies: int = param(5, minimum=1, doc="clients that draw from each part")

    def variant(self) -> str | None:
        return Metis().variant()

    follows_edges = True

    def assign(self, graph: GraphData, clients: int, rng: Rng) -> Sequence[Array]:
        if clients % self.copies:
            raise InputError(
                f"the number of clients must be a multiple of {self.copies}, not {clients}. "
                "Change --clients, or write overlap:copies=N."
            )
        parts = Metis().assign(graph, clients // self.copies, rng)
        return [rng.permutation(p)[: len(p) // 2] for p in parts for _ in range(self.copies)]
