"""Contrast between two views' unit-length embeddings, with the kernel exp(a . b / tau)."""

from itertools import combinations_with_replacement
from typing import Any

import torch
from torch import Tensor, nn

LOWEST_TAU = 0.1
"""Down to here, the kernel of unit vectors is safely within float32 without a log-sum-exp."""
BLOCK = 320
"""Rows. A square block of the kernel should fit in the processor's cache."""


def projection_head(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))


def kernel_totals(u: Tensor, v: Tensor, tau: float, anchors: Tensor | None = None) -> Tensor:
    """Each anchor's kernel, summed over both views less the anchor itself: a row for each view."""
    rows = torch.cat([u, v]) / tau**0.5
    if anchors is None:
        totals: Tensor = _AllPairs.apply(rows)  # type: ignore[no-untyped-call]
        return totals.view(2, -1)
    chosen = rows[torch.cat([anchors, anchors + len(u)])]
    # Subtracting the anchor's own term is much cheaper than masking it.
    sums: Tensor = (chosen @ rows.T).exp_().sum(dim=1) - chosen.square().sum(dim=1).exp()
    return sums.clamp(min=1e-12).view(2, -1)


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
