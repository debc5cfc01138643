"""A fixed list of node pairs, for products and sums over it."""

import numpy as np
import torch
from torch import Tensor

from fedbench import SparseMatrix


class Pairs:
    """Distinct (source, target) pairs, sorted by target and then by source."""

    def __init__(self, edges: Tensor, size: int) -> None:
        self.size = size
        keys = np.sort((edges[1] * size + edges[0]).numpy(force=True))  # faster than torch's sort
        self._keys = torch.as_tensor(keys).unique_consecutive()
        self.source, self.target = self._keys % size, self._keys // size
        self.edges = torch.stack([self.source, self.target])
        ones = torch.ones(len(self._keys))
        self._matrix = SparseMatrix.from_entries(self.target, self.source, ones, (size, size))

    def __len__(self) -> int:
        return len(self._keys)

    def dots(self, at_target: Tensor, at_source: Tensor) -> Tensor:
        return self._matrix.dots(at_target, at_source)

    def sum_by_target(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.size).index_add(0, self.target, values)

    def log_softmax_by_target(self, scores: Tensor) -> Tensor:
        largest = scores.new_zeros(self.size)
        largest.scatter_reduce_(0, self.target, scores.detach(), "amax", include_self=False)
        shifted = scores - largest.index_select(0, self.target)
        return shifted - self.sum_by_target(shifted.exp()).index_select(0, self.target).log()

    def new_among(self, edges: Tensor) -> Tensor:
        """Those of `edges` that are neither self-loops nor among these pairs."""
        keys = edges[1] * self.size + edges[0]
        ended = torch.cat([self._keys, keys.new_full([1], self.size**2)])
        is_new = ended.index_select(0, torch.searchsorted(ended, keys)) != keys
        return edges[:, is_new & (edges[0] != edges[1])]
