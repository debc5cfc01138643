"""Many clients' GCNs as one: a block-diagonal graph, and weights stacked along a first axis.

Each client's rows are padded to the same count, so that a later layer is one batched product.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ...data.arrays import Array
from ..graph import Graph
from ..model import Output
from ..streams import TorchStream
from .dropout import factors_at
from .sparse import SparseMatrix


@dataclass(frozen=True)
class Hop:
    """One layer's propagation, from the rows that it reads to those that it gives."""

    matrix: SparseMatrix
    own_rows: Tensor | None
    """Where each given row lies among those read; None if they are the same."""
    nodes: Array
    """Each given row's place among all clients' nodes, without padding."""


class Batch:
    """With `wanted` nodes for each graph, only what their logits depend on is computed."""

    def __init__(
        self, graphs: Sequence[Graph], layers: int, wanted: Sequence[Tensor] | None = None
    ) -> None:
        self.sizes = [graph.size for graph in graphs]
        self._graphs, self._height = graphs, max(self.sizes)
        self.hops = self._hops(layers, wanted)

    def __call__(
        self,
        layers: Sequence[Sequence[Tensor]],
        rate: float = 0,
        streams: Sequence[TorchStream] = (),
    ) -> Output:
        """Clients by rows by channels. Each client's dropout comes from its own stream.

        A layer is its weight, its bias and any weight of a node itself: each stacked, or else one
        for all clients.
        """
        count, pre_activation, hidden = len(self.sizes), None, None
        product = self._projected(layers[0][0])
        for index, (hop, (_, bias, *own)) in enumerate(zip(self.hops, layers, strict=True)):
            width = product.shape[-1]
            product = product.reshape(-1, width)
            z = (hop.matrix @ product).view(count, -1, width) + bias.unsqueeze(-2)
            for weight in own:
                itself = product if hop.own_rows is None else product.index_select(0, hop.own_rows)
                z = z.addcmul(itself.view_as(z), weight.unsqueeze(-2))
            if index + 1 < len(layers):
                pre_activation = z
                kept = hidden = z.relu()
                if rate:
                    kept = hidden * factors_at(z, rate, hop.nodes, self.sizes, streams)
                product = kept @ layers[index + 1][0]
        return Output(z, cast(Tensor, hidden), pre_activation)

    def _projected(self, weight: Tensor) -> Tensor:
        if isinstance(self._graphs[0].x, Tensor):
            return self._dense @ weight
        return self._stacked @ weight if weight.ndim == 2 else self._diagonal @ weight.flatten(0, 1)

    @cached_property
    def _dense(self) -> Tensor:
        parts = [cast(Tensor, graph.x) for graph in self._graphs]
        return parts[0][None] if len(parts) == 1 else torch.nn.utils.rnn.pad_sequence(parts, True)

    @cached_property
    def _stacked(self) -> SparseMatrix:
        return SparseMatrix.from_scipy(self._joined([g.x for g in self._graphs], 0))

    @cached_property
    def _diagonal(self) -> SparseMatrix:
        features = [graph.x for graph in self._graphs]
        return SparseMatrix.from_scipy(self._joined(features, features[0].shape[1]))

    def _joined(self, matrices: Sequence[Any], shift: int) -> Any:
        """One below the other, each `shift` columns right of the one before."""
        parts = [each.to_scipy() for each in matrices]
        lengths = np.zeros((len(parts), self._height), np.int64)
        for row, part in zip(lengths, parts, strict=True):
            row[: part.shape[0]] = np.diff(part.indptr)
        values = np.concatenate([part.data for part in parts])
        columns = np.concatenate([part.indices + k * shift for k, part in enumerate(parts)])
        shape = lengths.size, shift * len(parts) or parts[0].shape[1]
        return sparse.csr_array((values, columns, np.append(0, lengths.cumsum())), shape)

    def _hops(self, layers: int, wanted: Sequence[Tensor] | None) -> list[Hop]:
        count, height = len(self.sizes), self._height
        whole = self._joined([graph.propagation for graph in self._graphs], height)
        is_node = (np.arange(height) < np.array(self.sizes)[:, None]).ravel()
        everything, nodes = np.arange(count * height), is_node.cumsum() - 1
        if wanted is None:
            return [Hop(SparseMatrix.from_scipy(whole), None, nodes)] * layers
        hops = list[Hop]()
        rows = self._padded([each.numpy(force=True) for each in wanted])
        for layer in reversed(range(layers)):
            part, read = whole[rows], everything
            if layer:
                is_read = np.bincount(np.append(part.indices, rows), minlength=count * height) > 0
                read = self._padded(list(map(np.flatnonzero, is_read.reshape(count, height))))
            places = np.zeros(count * height, np.int32)
            places[read] = np.arange(len(read))
            matrix = sparse.csr_array(
                (part.data, places[part.indices], part.indptr), (len(rows), len(read))
            )
            own_rows = torch.as_tensor(places[rows])
            hops.insert(0, Hop(SparseMatrix.from_scipy(matrix), own_rows, nodes[rows]))
            rows = read
        return hops

    def _padded(self, rows: Sequence[Array]) -> Array:
        """Each client's rows among all. A short list repeats itself, which changes no result."""
        most = max(map(len, rows))
        return np.concatenate([np.resize(r, most) + k * self._height for k, r in enumerate(rows)])


def stacked(parameters: Sequence[Tensor]) -> Tensor:
    """Like `torch.stack`, but it moves them side by side in memory, to copy nothing next time."""
    stack: Tensor = _Stack.apply(*parameters)  # type: ignore[no-untyped-call]
    return stack


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *parameters: Tensor) -> Tensor:
        first = parameters[0].data
        size, start, count = first.nbytes, first.data_ptr(), len(parameters)
        has_room = first.untyped_storage().nbytes() >= first.storage_offset() * first.itemsize + count * size
        if has_room and all(
            each.data_ptr() == start + k * size and each.is_contiguous()
            for k, each in enumerate(parameters)
        ):
            return first.as_strided((count, *first.shape), (first.numel(), *first.stride()))
        stack = torch.stack(parameters)
        for parameter, place in zip(parameters, stack.data, strict=True):
            parameter.data = place
        return stack

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        return gradients[0].unbind()
