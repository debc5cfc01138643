"""A whole GCN as one step of autograd, for graphs whose edges and features need no gradient.

On a client of a few hundred nodes, torch's bookkeeping for a dozen operations costs more than their
arithmetic. On a large one, working in place saves passes over memory.
"""

from collections.abc import Sequence
from typing import Any, cast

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
    hops = [cast(SparseMatrix, graph.propagation)] * (len(parameters) // 2)
    if torch.is_grad_enabled():
        return Output(*_Fused.apply(graph, hops, rate, *parameters))  # type: ignore[no-untyped-call]
    first = projected(graph, parameters[0], remember=True)
    return Output(*forward(first, hops, rate, parameters)[:3])


def forward(
    first: Tensor, hops: Sequence[SparseMatrix], rate: float, parameters: Sequence[Tensor]
) -> list[Tensor]:
    """The parts of an `Output`, and then the input of each layer but the first.

    `first` is the first layer's X W, and `hops` holds each layer's propagation matrix.
    """
    z, inputs = (hops[0] @ first).add_(parameters[1]), []
    for hop, weight, bias in zip(hops[1:], parameters[2::2], parameters[3::2], strict=True):
        pre_activation, hidden = z, z.relu()
        inputs.append(dropout_factors(hidden, rate).mul_(hidden) if rate else hidden)
        z = (hop @ (inputs[-1] @ weight)).add_(bias)
    return [z, hidden, pre_activation, *inputs]


def backward(
    gradient: Tensor,
    inputs: Sequence[Any],
    hops: Sequence[SparseMatrix],
    rate: float,
    weights: Sequence[Tensor],
    for_last_hidden: Sequence[Tensor] = (),
) -> list[Tensor]:
    """The gradient of each parameter, from that of the logits and each layer's input.

    `weights` are those of the later layers. `for_last_hidden` are further gradients of the last
    hidden layer before its activation.
    """
    found = []
    for x, hop, weight in zip(inputs[:0:-1], hops[:0:-1], weights[::-1], strict=True):
        spread = hop.T @ gradient
        found += [gradient.sum(dim=0), x.T @ spread]
        # A layer's input is positive exactly where both the ReLU and dropout let it pass.
        gradient = _zeroed(spread @ (weight.T * (1 / (1 - rate))), x)
        for further in for_last_hidden:
            gradient += further
        for_last_hidden = ()
    found += [gradient.sum(dim=0), inputs[0].T @ (hops[0].T @ gradient)]
    return found[::-1]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, graph: Graph, hops: list[SparseMatrix], rate: float, *parameters: Tensor
    ) -> tuple[Tensor, ...]:
        first = projected(graph, parameters[0], remember=False)
        logits, hidden, pre_activation, *inputs = forward(first, hops, rate, parameters)
        ctx.x, ctx.hops, ctx.rate, ctx.shape = graph.x, hops, rate, logits.shape
        ctx.save_for_backward(hidden, *inputs, *parameters[2::2])
        ctx.set_materialize_grads(False)
        return logits, hidden, pre_activation

    @staticmethod
    def backward(ctx: Any, *given: Any) -> tuple[Tensor | None, ...]:
        (for_logits, for_hidden, for_pre_activation), (hidden, *saved) = given, ctx.saved_tensors
        inputs, weights = saved[: len(saved) // 2], saved[len(saved) // 2 :]
        further = [] if for_hidden is None else [_zeroed(for_hidden.clone(), hidden)]
        further += [] if for_pre_activation is None else [for_pre_activation]
        gradient = hidden.new_zeros(ctx.shape) if for_logits is None else for_logits
        found = backward(gradient, [ctx.x, *inputs], ctx.hops, ctx.rate, weights, further)
        if for_logits is None:  # with zeros instead, weight decay would erase the unused last layer
            return None, None, None, *found[:-2], None, None
        return None, None, None, *found


def _zeroed(gradient: Tensor, x: Tensor) -> Tensor:
    """`gradient`, set to 0 in place wherever `x` is not positive."""
    result: Tensor = torch.ops.aten.threshold_backward.grad_input(
        gradient, x, 0, grad_input=gradient
    )
    return result
