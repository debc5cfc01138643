"""Simple clues to a node's class, which leave the node's own label out."""

from collections.abc import Callable

import torch
from torch import Tensor

from fedbench import Graph, Labels

from ..._shared.smoothing import spread

FOLDS = 5
GAINS = (20, 20, 20, 10, 10)
"""These bring the clues' weights to about 1, where their prior and the search suit them."""


class Clues:
    """One client's clues. A class's profile is the federation's weighted sum of its features.

    Features are scaled by column, to rows of length 1, and centred, all without becoming dense.
    """

    def __init__(
        self, graph: Graph, labels: Labels, column_scale: Tensor, ids: Tensor | None = None
    ) -> None:
        """With `ids`, a node has the same fold at each of its holders."""
        self._graph, self._labels, self._columns = graph, labels, column_scale[:, None]
        self._rows = (graph.x.square() @ self._columns**2).clamp(min=1e-12).rsqrt()
        self.feature_total = self._columns * (graph.x.T @ self._rows)
        self.centre = torch.zeros_like(self._columns)
        self._smoothers: list[Callable[[Tensor], Tensor]] = [
            lambda rows: rows,
            lambda rows: graph.propagation @ (graph.propagation @ rows),
            lambda rows: spread(graph, rows),
        ]
        self._reach = [smooth(torch.ones_like(self._rows)) for smooth in self._smoothers]
        # Nodes without a label form one more fold, which holds nothing out.
        self._fold = torch.full([graph.size], FOLDS)
        places = torch.arange(len(labels)) if ids is None else ids[labels.nodes]
        self._fold[labels.nodes], self._shares_folds = places % FOLDS, ids is not None

    def profiles(self, matrix: Tensor, posterior: Tensor) -> tuple[Tensor, Tensor]:
        """This client's part of three profiles, and the weight that each class has in them."""
        support = (matrix.T[self._labels.y] + 0.1).log()
        self._support = support - support.mean(dim=1, keepdim=True)
        weights = (self._support, self._support, posterior)
        parts = []
        for smooth, reach, weight in zip(self._smoothers, self._reach, weights, strict=True):
            nodes = smooth(self._by_fold(weight) / reach)
            sums = self._columns * (self._graph.x.T @ (self._rows * nodes))
            parts.append((sums - self.centre * nodes.sum(dim=0)).unflatten(1, (FOLDS + 1, -1)))
        self._own = torch.stack(parts)
        sums = self._own if self._shares_folds else self._own.sum(dim=2)
        return sums, torch.stack([each.abs().sum(dim=0) for each in weights])

    def read(self, profiles: Tensor, weights: Tensor) -> Tensor:
        """Nodes by classes by clues, from the sums of all clients' `profiles`."""
        if self._shares_folds:  # a fold is held out wherever its nodes are
            self._own, profiles = profiles, profiles.sum(dim=2)
        weights = weights[:, None] + 1
        lengths = (profiles / weights).flatten(1).norm(dim=1).clamp(min=1e-12)
        held_out = ((profiles[:, :, None] - self._own) / weights[:, None]).flatten(2)
        del self._own
        clues = []
        for smooth, reach, profile, length in zip(
            self._smoothers, self._reach, held_out, lengths, strict=True
        ):
            match = self._rows * (self._graph.x @ (self._columns * profile))
            clues.append(self._own_fold(smooth(match - self.centre.T @ profile)) / (reach * length))
        votes = self._by_fold(self._support)
        reached = spread(self._graph, votes).unflatten(1, (FOLDS + 1, -1))
        clues.append(reached.sum(dim=1) - self._own_fold(reached))
        totals = votes.sum(dim=0).view(FOLDS + 1, -1)
        clues.append((totals.sum(dim=0) - totals)[self._fold] / (len(self._labels) + 1))
        stacked = torch.stack(clues, dim=2) * torch.tensor(GAINS)
        return stacked - stacked.mean(dim=1, keepdim=True)

    def _by_fold(self, rows: Tensor) -> Tensor:
        """Training nodes' rows among zeros, with a block of columns for each fold."""
        placed = rows.new_zeros(self._graph.size, FOLDS + 1, self._labels.classes)
        placed[self._labels.nodes, self._fold[self._labels.nodes]] = rows
        return placed.flatten(1)

    def _own_fold(self, blocks: Tensor) -> Tensor:
        size = self._graph.size
        return blocks.view(size, FOLDS + 1, -1)[torch.arange(size), self._fold]
