"""A whole GCN as one step of autograd, for graphs whose edges and features need no gradient.

On a client of a few hundred nodes, torch's bookkeeping for a dozen operations costs more than their
arithmetic. On a large one, working in place saves passes over memory.
"""

from typing import Any

import torch
from torch import Tensor

from .dropout import dropout_factors
from .graph import Graph
from .model import Output
from .projection import projected
from .sparse import SparseMatrix


def is_fixed(graph: Graph) -> bool:
    x, propagation = graph.x, graph.propagation
    if not isinstance(propagation, SparseMatrix) or propagation.values.requires_grad:
        return False
    return not (x if isinstance(x, Tensor) else x.values).requires_grad


def fused_gcn(graph: Graph, rate: float, parameters: list[Tensor]) -> Output:
    """`parameters` are each layer's weight and bias in turn, and `rate` is that of dropout."""
    if torch.is_grad_enabled():
        return Output(*_Fused.apply(graph, rate, *parameters))  # type: ignore[no-untyped-call]
    return Output(*_forward(graph, rate, parameters, remember=True)[:3])


def _forward(graph: Graph, rate: float, parameters: Any, remember: bool = False) -> list[Tensor]:
    """The parts of an `Output`, and then the input of each layer but the first."""
    weight, bias, *later = parameters
    z, inputs = (graph.propagation @ projected(graph, weight, remember)).add_(bias), []
    for weight, bias in zip(later[::2], later[1::2], strict=True):
        pre_activation, hidden = z, z.relu()
        inputs.append(dropout_factors(hidden, rate).mul_(hidden) if rate else hidden)
        z = (graph.propagation @ (inputs[-1] @ weight)).add_(bias)
    return [z, hidden, pre_activation, *inputs]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, rate: float, *parameters: Tensor) -> tuple[Tensor, ...]:
        logits, hidden, pre_activation, *inputs = _forward(graph, rate, parameters)
        ctx.graph, ctx.scale, ctx.shape = graph, 1 / (1 - rate), logits.shape
        ctx.save_for_backward(hidden, *inputs, *parameters[2::2])
        ctx.set_materialize_grads(False)
        return logits, hidden, pre_activation

    @staticmethod
    def backward(ctx: Any, *given: Any) -> tuple[Tensor | None, ...]:
        (gradient, for_hidden, for_pre_activation), (hidden, *saved) = given, ctx.saved_tensors
        inputs, weights = saved[: len(saved) // 2], saved[len(saved) // 2 :]
        back, found = ctx.graph.propagation.T, list[Tensor | None]()
        if gradient is None:
            gradient = hidden.new_zeros(ctx.shape)
        for x, weight in zip(reversed(inputs), reversed(weights), strict=True):
            spread = back @ gradient
            found += [gradient.sum(dim=0), x.T @ spread]
            # A layer's input is positive exactly where both the ReLU and dropout let it pass.
            gradient = _zeroed(spread @ (weight.T * ctx.scale), x)
            if for_hidden is not None:
                gradient += _zeroed(for_hidden.clone(), hidden)
            if for_pre_activation is not None:
                gradient += for_pre_activation
            for_hidden = for_pre_activation = None  # both belong to the last hidden layer
        found += [gradient.sum(dim=0), ctx.graph.x.T @ (back @ gradient)]
        if given[0] is None:  # with zeros instead, weight decay would erase the unused last layer
            found[:2] = None, None
        return None, None, *reversed(found)


def _zeroed(gradient: Tensor, x: Tensor) -> Tensor:
    """`gradient`, set to 0 in place wherever `x` is not positive."""
    result: Tensor = torch.ops.aten.threshold_backward.grad_input(
        gradient, x, 0, grad_input=gradient
    )
    return result
