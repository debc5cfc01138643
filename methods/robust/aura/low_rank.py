"""Propagation over a low-rank approximation of a graph, kept in factors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse.linalg import eigsh
from torch import Tensor

from fedbench import Graph

DENSE_UP_TO = 1024
"""Nodes. An iterative solver can miss copies of a repeated eigenvalue, which fragments have."""


def leading_eigenpairs(
    adjacency: Any, rank: int, rng: np.random.Generator
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The eigenvalues of largest magnitude, signs kept: a symmetric matrix's truncated SVD."""
    size = adjacency.shape[0]
    if adjacency.nnz == 0:
        return np.zeros(1), np.zeros((size, 1))
    if size <= max(rank + 1, DENSE_UP_TO):
        values, vectors = np.linalg.eigh(adjacency.toarray())
    else:
        # The solver draws again when it restarts, so a fixed `v0` alone is not repeatable.
        values, vectors = eigsh(adjacency, rank, v0=rng.standard_normal(size), rng=rng, tol=1e-7)
    # Rounded, so that equal magnitudes tie exactly and the positive value goes first.
    rounded = values.round(8)
    kept = np.lexsort((-rounded, -abs(rounded)))[:rank]
    tied = rounded == rounded[kept[-1]]
    if (room := tied[kept].sum()) < tied.sum():
        vectors[:, kept[-room:]] = random_subspace(vectors[:, tied], room, rng)
    return values[kept], vectors[:, kept]


def random_subspace(basis: NDArray[Any], width: int, rng: np.random.Generator) -> NDArray[Any]:
    """Depends on the span alone, since a solver's choice of basis differs between processors."""
    return np.linalg.qr(basis @ (basis.T @ rng.standard_normal((len(basis), width)))).Q


@dataclass(frozen=True)
class LowRankPropagation:
    """D^(-1/2) (A_m + I) D^(-1/2), where A_m is the best approximation of A of rank m."""

    left: Tensor
    right: Tensor
    self_weight: Tensor

    @classmethod
    def of(cls, graph: Graph, rank: int, rng: np.random.Generator) -> Self:
        values, vectors = leading_eigenpairs(graph.adjacency(), rank, rng)
        # A_m has negative entries, so a degree needs a floor.
        degree = np.maximum(1, 1 + (vectors * values) @ vectors.sum(axis=0))[:, None]
        scaled = vectors / np.sqrt(degree)
        factors = (scaled * values, scaled.T, 1 / degree)
        return cls(*(torch.tensor(factor, dtype=graph.x.dtype) for factor in factors))

    def __matmul__(self, dense: Tensor) -> Tensor:
        return torch.addmm(self.self_weight * dense, self.left, self.right @ dense)
