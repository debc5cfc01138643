"""Comparing clients by their learnt prototypes: who is an outlier, and what is the consensus.

Prototypes come as clients by classes by prototypes by coordinates.
"""

import numpy as np
import torch
from torch import Tensor

from fedbench import floor_share

from ..._shared.embeddings import cosines
from ..._shared.losses import smallest
from .mixtures import fit_mixtures

BALLOTS, STARTS = 9, 3


def majority_scores(prototypes: Tensor) -> Tensor:
    """Ballots by clients: in how many classes a client is in the larger of two components."""
    means = prototypes.double().mean(dim=2).transpose(0, 1)
    clients = means.shape[1]
    spread = means.std(dim=1, keepdim=True, correction=0)
    varies = spread > 1e-12
    points = torch.where(varies, (means - means.mean(dim=1, keepdim=True)) / spread, 0)
    points = points[varies.flatten(1).any(dim=1)]
    if clients <= 2 or not len(points):
        return torch.zeros(BALLOTS, clients)
    fits = fit_mixtures(points.repeat(STARTS * BALLOTS, 1, 1), 2, np.random.default_rng(0))
    best = fits.likelihood.view(STARTS, -1).argmax(dim=0)
    posteriors = fits.posteriors.view(STARTS, -1, clients, 2)[best, torch.arange(len(best))]
    second_is_larger = posteriors.argmax(dim=2).sum(dim=1, keepdim=True) > clients / 2
    in_larger = torch.where(second_is_larger, posteriors[..., 1], posteriors[..., 0])
    return in_larger.view(BALLOTS, -1, clients).sum(dim=1)


def outliers(scores: Tensor) -> Tensor:
    """A mask of the clients that score well below the rest in most ballots."""
    scores, clients = scores.round(decimals=6), scores.shape[1]
    bars = scores.mean(dim=1, keepdim=True) - scores.std(dim=1, keepdim=True, correction=0)
    lowest = torch.stack([smallest(ballot, floor_share(0.4, clients)) for ballot in scores])
    votes = (lowest & (scores < bars - 1e-9)).sum(dim=0)
    if (votes > len(scores) / 2).any():
        return votes > len(scores) / 2
    return smallest(-votes, floor_share(0.3, clients)) & (votes > 0)


def consensus(prototypes: Tensor) -> Tensor:
    """Classes by prototypes by coordinates: the means of a mixture over each class's pool."""
    pools = prototypes.transpose(0, 1).flatten(1, 2)
    return fit_mixtures(pools, prototypes.shape[2], np.random.default_rng(42)).means


def coordinate_costs(rows: Tensor) -> Tensor:
    return (1 - cosines(rows.T, rows.T)).clamp(0, 2).fill_diagonal_(0) + 1e-8


def transport_cost(x: Tensor, other: Tensor, costs: Tensor) -> Tensor:
    """Between the rows' softmaxes. Gradients pass through exactly ten Sinkhorn steps."""
    source, target = (x / 4).softmax(dim=-1), (other / 4).softmax(dim=-1)
    kernel, u = (-costs / 0.04).exp(), torch.full_like(source, 1 / x.shape[-1])
    for _ in range(10):
        v = target / (u @ kernel + 1e-8)
        u = source / (v @ kernel.T + 1e-8)
    return (u @ (kernel * costs) * v).sum(dim=-1)
