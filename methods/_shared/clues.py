"""Simple clues to a node's class, which leave the node's own label out, and their blend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fedbench import Graph, Labels

from .losses import kl

FOLDS = 5
GAINS = (20, 20, 20, 10, 10)
"""These bring the clues' weights to about 1, where their prior and the search suit them."""


def spread(graph: Graph, rows: Tensor) -> Tensor:
    """Ten steps of personalised PageRank."""
    restart, result = 0.1 * rows, rows
    for _ in range(10):
        result = torch.add(restart, graph.propagation @ result, alpha=0.9)
    return result


class Clues:
    """One client's clues. A class's profile is the federation's weighted sum of its features.

    Features are scaled by column, to rows of length 1, and centred, all without becoming dense.
    """

    def __init__(self, graph: Graph, labels: Labels, column_scale: Tensor) -> None:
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
        self._fold[labels.nodes] = torch.arange(len(labels)) % FOLDS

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
        return self._own.sum(dim=2), torch.stack([each.abs().sum(dim=0) for each in weights])

    def read(self, profiles: Tensor, weights: Tensor) -> Tensor:
        """Nodes by classes by clues, from the sums of all clients' `profiles`."""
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


@dataclass(frozen=True)
class Blend:
    """P(class) = softmax(clues @ weights + bias), and P(label | class) = matrix."""

    weights: Tensor
    bias: Tensor
    matrix: Tensor

    def logits(self, clues: Tensor) -> Tensor:
        return clues @ self.weights + self.bias

    def misfit(self, clues: Tensor, y: Tensor) -> tuple[float, "Blend"]:
        """The labels' negative log-likelihood, and its gradient."""
        belief = self.logits(clues).softmax(dim=1)
        joint = belief * self.matrix.T[y]
        chance = joint.sum(dim=1, keepdim=True).clamp(min=1e-12)
        excess = belief - joint / chance
        for_matrix = -(belief / chance).T @ one_hot(y, len(self.bias)).to(belief.dtype)
        gradient = Blend(excess.flatten() @ clues.flatten(0, 1), excess.sum(dim=0), for_matrix)
        return -float(chance.double().log().sum()), gradient


class BlendSearch:
    """The most probable blend. Clients share where wrong labels go, and differ in how many."""

    def __init__(self, used: Sequence[bool], classes: int, clients: int) -> None:
        self._used, self._sizes = used, [len(used), classes, classes**2, clients, 1]
        starts = [0.3 * np.array(used), np.zeros(classes + classes**2), np.full(clients + 1, -1.0)]
        self._point = torch.tensor(np.concatenate(starts))

    @property
    def blends(self) -> list[Blend]:
        weights, bias, matrices, _ = self._unpack(self._point)
        return [Blend(weights, bias, matrix) for matrix in matrices]

    def improve(
        self, misfit: Callable[[int, Blend], tuple[float, Blend]], rates: tuple[float, float]
    ) -> None:
        """`rates` bounds the log-odds of each client's noise, as a share of pure noise."""
        from scipy.optimize import minimize

        def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
            point = torch.tensor(values, requires_grad=True)
            weights, bias, matrices, penalty = self._unpack(point)
            replies = [misfit(k, Blend(weights, bias, each)) for k, each in enumerate(matrices)]
            slopes = zip(*(vars(gradient).values() for _, gradient in replies), strict=True)
            parts = zip((weights, bias, matrices), slopes, strict=True)
            linear = sum((part * torch.stack(slope)).sum() for part, slope in parts)
            (gradient,) = torch.autograd.grad(linear + penalty, point)
            return sum(loss for loss, _ in replies) + penalty.item(), gradient.numpy(force=True)

        _, classes, _, clients, _ = self._sizes
        bounds: list[tuple[float, float]] = [(0, 50 * used) for used in self._used]
        bounds += [(-8, 8)] * (classes + classes**2) + [rates] * (clients + 1)
        start, budget = self._point.numpy(force=True), {"maxfun": 30}
        found = minimize(objective, start, jac=True, bounds=bounds, options=budget)
        self._point = torch.tensor(found.x)

    def _unpack(self, point: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Weights, bias, each client's matrix, and the negative log of their prior."""
        weights, bias, targets, own, usual = point.float().split(self._sizes)
        identity = torch.eye(len(bias))
        targets = (targets.view_as(identity) - 1e4 * identity).log_softmax(dim=1)
        rates = (1 - 1 / len(bias)) * own.sigmoid()[:, None, None]
        gaps = kl(*(torch.stack([z, 0 * z], dim=1).log_softmax(dim=1) for z in (usual, own)))
        penalty = (
            (weights @ weights + bias @ bias) / 4
            - 2 * (targets * (1 - identity)).sum()  # two more errors of every kind
            + 2 * (100 * gaps).log1p().sum()  # most clients are alike, and a few far from it
            + 5 * usual.sigmoid().sum()  # where clues cannot tell, labels count as right
        )
        return weights, bias, (1 - rates) * identity + rates * targets.exp(), penalty
