"""Contrast between two views' unit-length embeddings, with the kernel exp(a . b / tau)."""

import torch
from torch import Tensor, nn

LOWEST_TAU = 0.1
"""Down to here, the kernel of unit vectors is safely within float32 without a log-sum-exp."""


def projection_head(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))


def kernel_totals(u: Tensor, v: Tensor, tau: float, anchors: Tensor | None = None) -> Tensor:
    """Each anchor's kernel, summed over both views less the anchor itself: a row for each view."""
    a, b = (u, v) if anchors is None else (u[anchors], v[anchors])
    across = _kernel(a, v, tau)
    back = across.sum(dim=0) if anchors is None else _kernel(b, u, tau).sum(dim=1)
    return torch.stack([across.sum(dim=1) + _others(a, u, tau), back + _others(b, v, tau)])


def _kernel(a: Tensor, b: Tensor, tau: float) -> Tensor:
    return (a / tau @ b.T).exp_()


def _others(anchors: Tensor, view: Tensor, tau: float) -> Tensor:
    # Subtracting the anchor's own term is much cheaper than masking it.
    own = (anchors.square().sum(dim=1) / tau).exp()
    return (_kernel(anchors, view, tau).sum(dim=1) - own).clamp(min=0)
