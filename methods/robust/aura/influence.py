"""Influence between nodes under personalised PageRank, without a dense inverse.

With W = D^(-1) A and the restart probability a, M = a * sum_t ((1 - a) W)^t. Stopping after the
power T leaves an error below (1 - a)^(T + 1) in each entry.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

ERROR = 1e-6
BLOCK = 256
EXACT_UP_TO = 5000
"""Nodes. Column blocks take quadratic time, so on larger graphs depth stops at T = 2."""


def breadth(adjacency: Any, sources: NDArray[Any], restart: float) -> NDArray[Any]:
    """For each node i, the sum of M[j, i] over the source nodes j, scaled to a maximum of 1."""
    start = np.zeros(adjacency.shape[0])
    start[sources] = 1
    total = _series(_step(adjacency, restart).T, start, restart)
    total /= total.max() or 1
    return total


def depth(adjacency: Any, restart: float) -> NDArray[Any]:
    """For each node i, the largest M[j, i] over its neighbours j; 0 without any."""
    size, step = adjacency.shape[0], _step(adjacency, restart)
    back = sparse.csr_array(step.T)
    depths = np.zeros(size)
    for first in range(0, size, BLOCK):
        rows = slice(first, min(size, first + BLOCK))
        if size <= EXACT_UP_TO:
            influence = _series(step, np.eye(size, rows.stop - first, -first), restart).T
        else:
            influence = restart * (back[rows] + back[rows] @ back)
        depths[rows] = adjacency[rows].multiply(influence).max(axis=1).toarray().ravel()
    return depths


def _step(adjacency: Any, restart: float) -> Any:
    degree = np.maximum(1, adjacency.sum(axis=1))
    return sparse.csr_array(adjacency * ((1 - restart) / degree)[:, None])


def _series(step: Any, start: NDArray[Any], restart: float) -> NDArray[Any]:
    powers = math.ceil(math.log(ERROR, 1 - restart)) if restart < 1 else 0
    total = first = restart * start
    for _ in range(powers):
        total = first + step @ total
    return np.asarray(total)
