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
        kept = _kept_edges(graph.edges, drop_edges, both_directions, rng)
        # The same matrix as the kept edges give, without sorting those in every step
        operator = graph.with_weights(kept.to(graph.x.dtype)).propagation
        graph = graph.with_edges(graph.edges[:, kept]).with_operator(operator)
    if drop_features:
        columns = _kept(graph.x.shape[1], drop_features, rng)
        graph = graph.with_features(graph.x * columns.to(graph.x.dtype))
    return graph


def random_nodes(count: int, most: int, rng: np.random.Generator) -> Tensor:
    """All of `count` positions, or a sample if there are more than `most`."""
    if count <= most:
        return torch.arange(count)
    return torch.tensor(rng.choice(count, most, replace=False))


def _kept_edges(edges: Tensor, rate: float, in_pairs: bool, rng: np.random.Generator) -> Tensor:
    if not in_pairs:
        return _kept(edges.shape[1], rate, rng)
    source, target = edges.numpy(force=True)
    order = np.argsort(np.maximum(source, target) << 32 | np.minimum(source, target))
    kept = np.empty(len(order), bool)
    kept[order] = (rng.random(-(-len(order) // 2)) >= rate).repeat(2)[: len(order)]
    return torch.as_tensor(kept)


def _kept(count: int, rate: float, rng: np.random.Generator) -> Tensor:
    return torch.as_tensor(rng.random(count) >= rate)
