"""A whole GCN as one step of autograd, for graphs whose edges and features need no gradient.

On a client of a few hundred nodes, torch's bookkeeping for a dozen operations costs more than their
arithmetic. On a large one, working in place saves passes over memory. Every tensor may have a first
axis of clients.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..graph import Graph
from ..model import Output
from .dropout import dropout_factors
from .sparse import SparseMatrix

Layers = Sequence[Sequence[Tensor]]
"""Each layer's weight, its bias and, if the model has one, its weight of a node itself."""


@dataclass(frozen=True)
class Wiring:
    """All that a pass needs besides the weights. Its matrices have `@` and `T`."""

    x: Any
    hops: Sequence[Any]
    """Each layer's propagation."""
    rate: float
    factors: Callable[[int, Tensor], Tensor]
    """Dropout's, for a layer's number and its activations."""
    own_rows: Sequence[Tensor] = ()
    """If layers give fewer rows than they read: where each given one lies among those read."""
    logits_only: bool = False
    """Lets the hidden layers be overwritten."""

    @classmethod
    def of(cls, graph: Graph, layers: int, rate: float) -> "Wiring":
        hops = [graph.propagation] * layers
        return cls(graph.x, hops, rate, lambda _, hidden: dropout_factors(hidden, rate))


def is_fixed(graph: Graph) -> bool:
    x, propagation = graph.x, graph.propagation
    if graph.foreign_sums is not None:
        return False
    if not isinstance(propagation, SparseMatrix) or propagation.values.requires_grad:
        return False
    return not (x if isinstance(x, Tensor) else x.values).requires_grad


def is_hooked(module: nn.Module) -> bool:
    forwards = module._forward_hooks or module._forward_pre_hooks
    return bool(forwards or module._backward_hooks or module._backward_pre_hooks)


def fused_gcn(wiring: Wiring, layers: Layers) -> Output:
    if not torch.is_grad_enabled():
        return _forward(wiring, layers)[0]
    tensors = [each for layer in layers for each in layer]
    return Output(*_Fused.apply(wiring, *tensors))  # type: ignore[no-untyped-call]


def _forward(wiring: Wiring, layers: Layers) -> tuple[Output, list[Any], list[Tensor]]:
    """The output, each layer's input, and the rows of X W that its own weight multiplies."""
    inputs, selves = [wiring.x], []
    for number, (weight, bias, *own) in enumerate(layers):
        product = inputs[-1] @ weight
        z = (wiring.hops[number] @ product).add_(bias.unsqueeze(-2))
        if own:
            if wiring.own_rows:
                product = product.flatten(0, -2).index_select(0, wiring.own_rows[number]).view_as(z)
            selves.append(product)
            z.addcmul_(product, own[0].unsqueeze(-2))
        if number + 1 < len(layers):
            pre_activation, hidden = z, z.relu_() if wiring.logits_only else z.relu()
            inputs.append(wiring.factors(number, z).mul_(hidden) if wiring.rate else hidden)
    return Output(z, hidden, None if wiring.logits_only else pre_activation), inputs, selves


def _where_positive(gradient: Tensor, x: Tensor) -> Tensor:
    kept: Tensor = torch.ops.aten.threshold_backward.grad_input(gradient, x, 0, grad_input=gradient)
    return kept


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, wiring: Wiring, *tensors: Tensor) -> tuple[Tensor | None, ...]:
        out, (_, *inputs), ctx.selves = _forward(wiring, _by_layer(tensors, len(wiring.hops)))
        ctx.wiring, ctx.shape = wiring, out.logits.shape
        ctx.save_for_backward(out.hidden, *inputs, *tensors[1:])
        ctx.set_materialize_grads(False)
        return out.logits, out.hidden, out.pre_activation

    @staticmethod
    def backward(ctx: Any, *given: Any) -> tuple[Tensor | None, ...]:
        (for_logits, for_hidden, for_pre_activation), (hidden, *saved) = given, ctx.saved_tensors
        wiring, later = ctx.wiring, len(ctx.wiring.hops) - 1
        inputs, layers = [wiring.x, *saved[:later]], _by_layer([None, *saved[later:]], later + 1)
        further = [] if for_hidden is None else [for_hidden * hidden.sign()]
        further += [] if for_pre_activation is None else [for_pre_activation]
        gradient = hidden.new_zeros(ctx.shape) if for_logits is None else for_logits
        found = list[Tensor | None]()
        for number, (weight, _, *own) in reversed(list(enumerate(layers))):
            x, spread = inputs[number], wiring.hops[number].T @ gradient
            if own:
                found.append((gradient * ctx.selves[number]).sum(dim=-2))
                if wiring.own_rows:
                    rows = (gradient * own[0].unsqueeze(-2)).flatten(0, -2)
                    spread.flatten(0, -2).index_add_(0, wiring.own_rows[number], rows)
                else:
                    spread.addcmul_(gradient, own[0].unsqueeze(-2))
            found += [gradient.sum(dim=-2), (x.mT if isinstance(x, Tensor) else x.T) @ spread]
            if number:
                # A layer's input is positive exactly where both the ReLU and dropout let it pass.
                gradient = _where_positive(spread @ (weight.mT * (1 / (1 - wiring.rate))), x)
                while further:
                    gradient += further.pop(0)
        if for_logits is None:  # with zeros instead, weight decay would erase the unused last layer
            found[: len(layers[-1])] = [None] * len(layers[-1])
        return None, *reversed(found)


def _by_layer(tensors: Sequence[Any], layers: int) -> Layers:
    each = len(tensors) // layers
    return [tensors[start : start + each] for start in range(0, len(tensors), each)]
