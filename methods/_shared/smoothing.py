"""Smoothing over a graph."""

import torch
from torch import Tensor

from fedbench import Graph


def spread(graph: Graph, rows: Tensor) -> Tensor:
    """Ten steps of personalised PageRank."""
    restart, result = 0.1 * rows, rows
    for _ in range(10):
        result = torch.add(restart, graph.propagation @ result, alpha=0.9)
    return result
