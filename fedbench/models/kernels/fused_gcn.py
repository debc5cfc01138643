"""A whole GCN as one step of autograd, for graphs whose edges and features need no gradient.

On a client of a few hundred nodes, torch's bookkeeping for a dozen operations costs more than their
arithmetic. On a large one, working in place saves passes over memory.
"""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from ..graph import Graph
from ..model import Output
from .dropout import dropout_factors
from .sparse import SparseMatrix


def is_fixed(graph: Graph) -> bool:
    x, propagation = graph.x, graph.propagation
    if not isinstance(propagation, SparseMatrix) or propagation.values.requires_grad:
        return False
    return not (x if isinstance(x, Tensor) else x.values).requires_grad


def is_hooked(module: nn.Module) -> bool:
    forwards = module._forward_hooks or module._forward_pre_hooks
    return bool(forwards or module._backward_hooks or module._backward_pre_hooks)


def fused_gcn(
    graph: Graph, rate: float, parameters: list[Tensor], owns: Sequence[Tensor] = ()
) -> Output:
    """`parameters` are each layer's weight and bias in turn, and `rate` is that of dropout.

    `owns` are each layer's weights of a node itself, if the model has those.
    """
    hops = [cast(SparseMatrix, graph.propagation)] * (len(parameters) // 2)
    if torch.is_grad_enabled():
        return Output(*_Fused.apply(graph, hops, rate, *parameters, *owns))  # type: ignore[no-untyped-call]
    return forward(graph.x @ parameters[0], hops, rate, parameters, owns)[0]


def forward(
    first: Tensor,
    hops: Sequence[SparseMatrix],
    rate: float,
    parameters: Sequence[Tensor],
    owns: Sequence[Tensor] = (),
) -> tuple[Output, list[Tensor], list[Tensor]]:
    """The output, the input of each layer but the first, and with `owns` each layer's X W.

    `first` is the first layer's X W, and `hops` holds each layer's propagation matrix.
    """
    inputs, products = list[Tensor](), list[Tensor]()

    def convolved(layer: int, product: Tensor) -> Tensor:
        z = (hops[layer] @ product).add_(parameters[2 * layer + 1])
        if owns:
            products.append(product)
            z.addcmul_(product, owns[layer])
        return z

    z = convolved(0, first)
    for layer, weight in enumerate(parameters[2::2], 1):
        pre_activation, hidden = z, z.relu()
        inputs.append(dropout_factors(hidden, rate).mul_(hidden) if rate else hidden)
        z = convolved(layer, inputs[-1] @ weight)
    return Output(z, hidden, pre_activation), inputs, products


def backward(
    gradient: Tensor,
    inputs: Sequence[Any],
    hops: Sequence[SparseMatrix],
    rate: float,
    weights: Sequence[Tensor],
    owns: Sequence[Tensor] = (),
    products: Sequence[Tensor] = (),
    for_last_hidden: Sequence[Tensor] = (),
) -> list[Tensor]:
    """The gradient of each parameter and then of each of `owns`, from that of the logits.

    `weights` are those of the later layers. `for_last_hidden` are further gradients of the last
    hidden layer before its activation.
    """
    found, for_owns = list[Tensor](), list[Tensor]()
    for layer in reversed(range(len(hops))):
        x, spread = inputs[layer], hops[layer].T @ gradient
        if owns:
            spread.addcmul_(gradient, owns[layer])
            for_owns.append((gradient * products[layer]).sum(dim=0))
        found += [gradient.sum(dim=0), x.T @ spread]
        if layer:
            # A layer's input is positive exactly where both the ReLU and dropout let it pass.
            gradient = (spread @ (weights[layer - 1].T * (1 / (1 - rate)))).mul_(x.sign())
            for further in for_last_hidden:
                gradient += further
            for_last_hidden = ()
    return found[::-1] + for_owns[::-1]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, graph: Graph, hops: list[SparseMatrix], rate: float, *given: Tensor
    ) -> tuple[Tensor | None, ...]:
        parameters, owns = given[: 2 * len(hops)], given[2 * len(hops) :]
        out, inputs, ctx.products = forward(graph.x @ parameters[0], hops, rate, parameters, owns)
        ctx.x, ctx.hops, ctx.rate, ctx.shape = graph.x, hops, rate, out.logits.shape
        ctx.save_for_backward(out.hidden, *inputs, *parameters[2::2], *owns)
        ctx.set_materialize_grads(False)
        return out.logits, out.hidden, out.pre_activation

    @staticmethod
    def backward(ctx: Any, *given: Any) -> tuple[Tensor | None, ...]:
        (for_logits, for_hidden, for_pre_activation), (hidden, *saved) = given, ctx.saved_tensors
        later = len(ctx.hops) - 1
        inputs, weights, owns = saved[:later], saved[later : 2 * later], saved[2 * later :]
        further = [] if for_hidden is None else [for_hidden * hidden.sign()]
        further += [] if for_pre_activation is None else [for_pre_activation]
        gradient = hidden.new_zeros(ctx.shape) if for_logits is None else for_logits
        found: list[Any] = backward(
            gradient, [ctx.x, *inputs], ctx.hops, ctx.rate, weights, owns, ctx.products, further
        )
        if for_logits is None:  # with zeros instead, weight decay would erase the unused last layer
            found[2 * later] = found[2 * later + 1] = found[-1] = None
        return None, None, None, *found
