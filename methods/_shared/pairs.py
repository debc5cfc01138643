"""A fixed list of node pairs, for products and sums over it."""

from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fedbench import SparseMatrix


class Pairs:
    """Distinct (source, target) pairs, sorted by target and then by source.

    A pair's cell is target * size + source. NumPy sorts and divides those faster than torch does.
    """

    def __init__(self, cells: NDArray[np.int64], size: int) -> None:
        self.cells, self.size, target = cells, size, cells // size
        self.source, self.target = torch.as_tensor(cells - target * size), torch.as_tensor(target)

    @classmethod
    def of(cls, edges: Tensor, size: int) -> Self:
        cells = np.sort((edges[1] * size + edges[0]).numpy(force=True))
        return cls(cells[np.diff(cells, prepend=-1) > 0], size)

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def edges(self) -> Tensor:
        return torch.stack([self.source, self.target])

    @cached_property
    def _matrix(self) -> SparseMatrix:
        ones, shape = torch.ones(len(self)), (self.size, self.size)
        return SparseMatrix.from_entries(self.target, self.source, ones, shape)

    def dots(self, at_target: Tensor, at_source: Tensor) -> Tensor:
        return self._matrix.dots(at_target, at_source)

    def sum_by_target(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.size).index_add(0, self.target, values)

    def log_softmax_by_target(self, scores: Tensor) -> Tensor:
        largest = scores.new_zeros(self.size)
        largest.scatter_reduce_(0, self.target, scores.detach(), "amax", include_self=False)
        shifted = scores - largest.index_select(0, self.target)
        return shifted - self.sum_by_target(shifted.exp()).index_select(0, self.target).log()

    def without(self, cells: NDArray[np.int64]) -> "Pairs":
        places = np.searchsorted(self.cells, cells)
        is_here = np.append(self.cells, -1)[places] == cells
        return Pairs(np.delete(self.cells, places[is_here]), self.size)
