"""Learnt links: candidate edges that an encoder weighs, and the loss that trains the encoder."""

import numpy as np
import torch
from torch import Tensor

from fedbench import Graph

from .losses import mean
from .pairs import Pairs


class Candidates:
    """A graph and some edges that might join it."""

    def __init__(self, graph: Graph, edges: Tensor) -> None:
        loops = np.arange(graph.size) * (graph.size + 1)
        taken = np.concatenate([Pairs.of(graph.edges, graph.size).cells, loops])
        self.pairs = Pairs.of(edges, graph.size).without(taken)
        self._graph = graph.with_edges(torch.cat([graph.edges, self.pairs.edges], dim=1))
        self._ones = torch.ones(graph.edges.shape[1])

    def weighed(self, h: Tensor, threshold: float) -> tuple[Graph, Tensor]:
        """The graph and its edge weights. A candidate weighs h_i . h_j, or 0 below `threshold`."""
        scores = self.pairs.dots(h, h)
        weights = torch.cat([self._ones, scores * (scores >= threshold)])
        return self._graph.with_weights(weights), weights


class Reconstruction:
    """N times the mean of (h_i . h_j - [i and j are linked])^2, over edges and random non-edges."""

    def __init__(self, graph: Graph, negatives: int) -> None:
        size = graph.size
        self._edges = Pairs.of(graph.edges[:, graph.edges[0] < graph.edges[1]], size).cells
        self._draws = min(negatives, size) * size

    def __call__(self, h: Tensor, rng: np.random.Generator) -> Tensor:
        size = len(h)
        cells = rng.choice(size**2, self._draws, replace=False, shuffle=False)
        drawn = cells.compress(cells < cells // size * (size + 1))  # each pair once
        # The last bit tells a draw, and so sorts it after the edge that it may repeat.
        keys = np.sort(np.concatenate([2 * self._edges, 2 * drawn + 1]))
        keys = keys[np.diff(keys >> 1, prepend=-1) > 0]
        errors = Pairs(keys >> 1, size).dots(h, h) - torch.as_tensor(1 - keys % 2, dtype=h.dtype)
        return size * mean(errors.square())
