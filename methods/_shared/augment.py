"""Random views of a graph. Sparse features stay sparse, and nothing is rescaled."""

import numpy as np
import torch
from torch import Tensor

from fedbench import Graph


def random_view(
    graph: Graph,
    rng: np.random.Generator,
    drop_edges: float,
    drop_features: float,
    *,
    both_directions: bool = False,
) -> Graph:
    """Zeroes whole feature columns, and drops each direction of an edge, or both together."""
    if drop_edges:
        edges = graph.edges
        if both_directions:
            edges = edges[:, edges[0] < edges[1]]
        edges = edges[:, _kept(edges.shape[1], drop_edges, rng)]
        graph = graph.with_edges(torch.cat([edges, edges.flip(0)], 1) if both_directions else edges)
    if drop_features:
        columns = _kept(graph.x.shape[1], drop_features, rng)
        graph = graph.with_features(graph.x * columns.to(graph.x.dtype))
    return graph


def random_nodes(count: int, most: int, rng: np.random.Generator) -> Tensor:
    """All of `count` positions, or a sample if there are more than `most`."""
    if count <= most:
        return torch.arange(count)
    return torch.tensor(rng.choice(count, most, replace=False))


def _kept(count: int, rate: float, rng: np.random.Generator) -> Tensor:
    return torch.as_tensor(rng.random(count) >= rate)
