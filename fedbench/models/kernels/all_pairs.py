"""Sums over all pairs of rows, as contrastive losses need them."""

from itertools import combinations_with_replacement
from typing import Any

import torch
from torch import Tensor

BLOCK = 320
"""Rows. A square block of the kernel should fit in the processor's cache."""


def exp_dot_sums(rows: Tensor) -> Tensor:
    """For each row a, the sum of exp(a . b) over all other rows b."""
    sums: Tensor = _AllPairs.apply(rows)  # type: ignore[no-untyped-call]
    return sums


class _AllPairs(torch.autograd.Function):
    """The row sums of exp(Z Z^T) without its diagonal. It is symmetric, so half of it will do."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        totals, blocks = rows.new_zeros(len(rows)), []
        for a, b in _upper_half(len(rows)):
            block = (rows[a] @ rows[b].T).exp_()
            if a == b:
                block.fill_diagonal_(0)
            else:
                totals[b] += block.sum(dim=0)
            totals[a] += block.sum(dim=1)
            blocks.append(block)
        ctx.save_for_backward(rows, *blocks)
        return totals

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        (gradient,), (rows, *blocks) = gradients, ctx.saved_tensors
        found = torch.zeros_like(rows)
        for (a, b), block in zip(_upper_half(len(rows)), blocks, strict=True):
            weighted = (gradient[a, None] + gradient[b]).mul_(block)
            found[a].addmm_(weighted, rows[b])
            if a != b:
                found[b].addmm_(weighted.T, rows[a])
        return found


def _upper_half(size: int) -> list[tuple[slice, slice]]:
    spans = (slice(start, start + BLOCK) for start in range(0, size, BLOCK))
    return list(combinations_with_replacement(spans, 2))
