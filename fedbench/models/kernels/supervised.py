"""A GCN's step on the plain cross-entropy, by hand, and only where labels reach.

Rows that no training node depends on are emptied in the sparse matrices, but every dense array
keeps its shape. So each sum has the same terms in the same order as on the general path, less some
zeros, and a method at neutral settings still equals FedAvg bit for bit.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..backbones.gcn import GCNModel
from ..backbones.self_gcn import SelfGCNModel
from ..graph import Graph
from ..model import Model
from .fused_gcn import backward, forward, is_hooked
from .sparse import Pattern, SparseMatrix


class Supervisor:
    """Belongs to one client, and keeps its `Field` while the graph and labels stay the same."""

    _key: object = None

    def step_for(
        self, model: Model, graph: Graph, nodes: Tensor, y: Tensor
    ) -> Callable[[], Tensor] | None:
        """A function that sets the gradients and returns the loss. None if autograd is needed."""
        if type(model) not in (GCNModel, SelfGCNModel):
            return None
        if is_hooked(model) or "forward" in vars(model):
            return None
        model, owns = cast(GCNModel, model), model.owns if isinstance(model, SelfGCNModel) else []
        parameters = model.fusable_parameters(graph)
        if not parameters or y.ndim != 1 or not len(y):
            return None
        if not all(each.requires_grad and not each._backward_hooks for each in parameters + owns):
            return None
        features = graph.x if isinstance(graph.x, Tensor) else graph.x.values
        sources = features, cast(SparseMatrix, graph.propagation).values, nodes, y
        key = [each.shape for each in parameters], [(id(each), each._version) for each in sources]
        if key != self._key:
            self._field = Field(graph, nodes, y, len(parameters) // 2)
            self._key, self._sources = key, sources  # held, so that nothing else gets their ids
        return partial(self._field.differentiate, parameters, owns, model.active_dropout)


class Field:
    """The part of a graph that the training nodes' logits depend on."""

    def __init__(self, graph: Graph, nodes: Tensor, y: Tensor, layers: int) -> None:
        self.graph, self.nodes, self.y, self.hops = graph, nodes, y, list[SparseMatrix]()
        for _ in range(layers):
            self.hops.insert(0, _only_rows(cast(SparseMatrix, graph.propagation), nodes))
            nodes = self.hops[0].pattern.columns
        self.x = graph.x if isinstance(graph.x, Tensor) else _only_rows(graph.x, nodes)

    def differentiate(self, parameters: list[Tensor], owns: list[Tensor], rate: float) -> Tensor:
        with torch.no_grad():
            first = self.x @ parameters[0]
            out, inputs, products = forward(first, self.hops, rate, parameters, owns)
        logits = out.logits.index_select(0, self.nodes).requires_grad_()
        loss = cross_entropy(logits, self.y)
        (rows,) = torch.autograd.grad(loss, logits)
        with torch.no_grad():
            gradient = torch.zeros_like(out.logits).index_add_(0, self.nodes, rows)
            found = backward(
                gradient, [self.x, *inputs], self.hops, rate, parameters[2::2], owns, products
            )
        for parameter, gradient in zip(parameters + owns, found, strict=True):
            parameter.grad = gradient if parameter.grad is None else parameter.grad + gradient
        return loss


def _only_rows(matrix: SparseMatrix, rows: Tensor) -> SparseMatrix:
    pattern, lengths = matrix.pattern, matrix.pattern.starts.diff()
    is_wanted = torch.zeros(len(lengths), dtype=torch.bool)
    is_wanted[rows] = True
    kept = is_wanted.repeat_interleave(lengths)
    starts = torch.cat([pattern.starts[:1], (lengths * is_wanted).cumsum(0).int()])
    return SparseMatrix(Pattern(starts, pattern.columns[kept], pattern.width), matrix.values[kept])
