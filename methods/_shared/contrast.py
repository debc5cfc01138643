"""Contrast between two views' unit-length embeddings, with the kernel exp(a . b / tau)."""

import torch
from torch import Tensor, nn

from fedbench import exp_dot_sums

LOWEST_TAU = 0.1
"""Down to here, the kernel of unit vectors is safely within float32 without a log-sum-exp."""


def projection_head(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))


def kernel_totals(u: Tensor, v: Tensor, tau: float, anchors: Tensor | None = None) -> Tensor:
    """Each anchor's kernel, summed over both views less the anchor itself: a row for each view."""
    rows = torch.cat([u, v]) / tau**0.5
    if anchors is None:
        return exp_dot_sums(rows).view(2, -1)
    chosen = rows[torch.cat([anchors, anchors + len(u)])]
    # Subtracting the anchor's own term is much cheaper than masking it.
    sums: Tensor = (chosen @ rows.T).exp_().sum(dim=1) - chosen.square().sum(dim=1).exp()
    return sums.clamp(min=1e-12).view(2, -1)
