"""The first layer's X W, remembered from an evaluation until the weights change.

The model that is scored after a round is mostly the one that the next round starts from, and on a
large client this product is over half of a forward pass.
"""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ..graph import Graph
from .sparse import SparseMatrix, state_of

WORTH_FROM = 24
"""Entries of X for each row of W. Below it, comparing weights costs what the product would."""

_latest: WeakKeyDictionary[Graph, tuple[Tensor, object, Tensor]] = WeakKeyDictionary()


def projected(
    graph: Graph, weight: Tensor, remember: bool, needed: Tensor | SparseMatrix | None = None
) -> Tensor:
    """`graph.x @ weight`, without gradients. The caller must leave the result as it is.

    `needed` is `graph.x` with the rows emptied that the caller will not read.
    """
    x = graph.x if needed is None else needed
    entries = graph.x if isinstance(graph.x, Tensor) else graph.x.values
    if entries.numel() < WORTH_FROM * len(weight):
        return x @ weight
    before, state, product = _latest.pop(graph, (weight, None, weight))
    if state != state_of(entries) or not torch.equal(before, weight):
        before, product = weight.clone() if remember else weight, x @ weight
    if remember:
        _latest[graph] = before, state_of(entries), product
    return product
