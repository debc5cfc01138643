"""Contrast between two views' unit-length embeddings, with the kernel exp(a . b / tau)."""

import numpy as np
import torch
from torch import Tensor, nn

from fedbench import exp_dot_sums

from .augment import random_nodes

ALL_PAIRS_UP_TO, SAMPLE = 512, 256
LOWEST_TAU = 0.1
"""Down to here, the kernel of unit vectors is safely within float32 without a log-sum-exp."""


def projection_head(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))


def contrasted(size: int, rng: np.random.Generator) -> Tensor:
    """The nodes whose pairs a step takes: all, or a sample so that the cost stays linear."""
    return random_nodes(size, size if size <= ALL_PAIRS_UP_TO else SAMPLE, rng)


def kernel_totals(u: Tensor, v: Tensor, tau: float) -> Tensor:
    """Each node's kernel, summed over both views less the node itself: a row for each view."""
    return exp_dot_sums(torch.cat([u, v]) / tau**0.5).view(2, -1)
