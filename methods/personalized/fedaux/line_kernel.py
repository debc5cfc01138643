"""Gaussian smoothing of points on a line, in time and memory that are linear in their number."""

import math

import torch
from torch import Tensor
from torch.nn.functional import conv1d

TAYLOR_REACH = 4
"""Further than so many sigmas from the centre, exp(-u^2) underflows in the series' gradient."""
ENTRY_ERROR = 1e-7
POINTS_PER_SIGMA = 16
KERNEL_REACH = 6
"""In sigmas. Beyond it the kernel is below 3e-16."""


def smoothed(rows: Tensor, scores: Tensor, sigma: float) -> Tensor:
    """z_i = sum_j K_ij rows_j / sum_j K_ij, where K_ij = exp(-(s_i - s_j)^2 / sigma^2)."""
    low, high = scores.detach().aminmax()
    u, reach = (scores - (low + high) / 2) / sigma, float(high - low) / (2 * sigma)
    if not math.isfinite(reach):  # a diverged model, which the engine will notice
        return rows * math.nan
    if reach <= TAYLOR_REACH:
        features = _taylor_features(u, reach)
        totals = features @ features.sum(dim=0)
        return (features / totals[:, None]) @ (features.T @ rows)
    sums = _on_grid(torch.cat([rows, torch.ones_like(rows[:, :1])], dim=1), u, reach)
    return sums[:, :-1] / sums[:, -1:]


def _taylor_features(u: Tensor, reach: float) -> Tensor:
    """Phi such that K = Phi Phi^T, from the series of exp(2 u_i u_j)."""
    # An entry is off by at most Pr[Poisson(2 reach^2) >= terms], and a row sums the errors of all.
    rate, allowed = 2 * reach**2, ENTRY_ERROR / max(1, len(u) / 1000)
    terms, chance = 1, math.exp(-rate)
    covered = chance
    while terms < 2 or 1 - covered > allowed:
        chance *= rate / terms
        terms, covered = terms + 1, covered + chance
    steps = u[:, None] * (2 / torch.arange(1, terms, dtype=u.dtype)).sqrt()
    return torch.cat([torch.exp(-u * u)[:, None], steps], dim=1).cumprod(dim=1)


def _on_grid(rows: Tensor, u: Tensor, reach: float) -> Tensor:
    """K @ rows: spread to a grid with cubic weights, convolve there, and read back."""
    position = (u + reach) * POINTS_PER_SIGMA + 2
    left = position.detach().floor()
    t = (position - left)[:, None]
    weights = (
        -t * (t - 1) * (t - 2) / 6,
        (t + 1) * (t - 1) * (t - 2) / 2,
        -(t + 1) * t * (t - 2) / 2,
        (t + 1) * t * (t - 1) / 6,
    )
    points = [left.long() + offset for offset in (-1, 0, 1, 2)]
    grid = rows.new_zeros(int(left.max()) + 3, rows.shape[1])
    for point, weight in zip(points, weights, strict=True):
        grid = grid.index_add(0, point, weight * rows)
    half = KERNEL_REACH * POINTS_PER_SIGMA
    kernel = torch.exp(-((torch.arange(-half, half + 1, dtype=u.dtype) / POINTS_PER_SIGMA) ** 2))
    grid = conv1d(grid.T[:, None], kernel[None, None], padding=half)[:, 0].T.contiguous()
    first, *others = (w * grid.index_select(0, p) for p, w in zip(points, weights, strict=True))
    return sum(others, first)
