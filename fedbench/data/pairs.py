"""Pairs of nodes that have no edge."""

import numpy as np

from ..seeds import Rng
from .arrays import Array
from .graph_data import GraphData


def unlinked_pairs(graph: GraphData, count: int, rng: Rng) -> Array:
    """So many distinct rows of two nodes, the lower first, or all that there are."""
    low, high = graph.edges().T
    taken = np.sort((high * (high - 1) // 2 + low)[low < high])
    free = graph.size * (graph.size - 1) // 2 - len(taken)
    drawn = rng.choice(free, min(count, free), replace=False)
    # From a place among the free pairs to one among all
    cells = drawn + np.searchsorted(taken - np.arange(len(taken)), drawn, side="right")
    high = ((1 + np.sqrt(1 + 8 * cells)) // 2).astype(np.int64)
    return np.stack([cells - high * (high - 1) // 2, high], axis=1)
