"""Many small Gaussian mixtures with full covariances, fitted together.

This is scikit-learn's EM with its default ridge and tolerance. It exists because a method may need
two hundred fits of ten points in every round, which cost about a second when made one by one.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

RIDGE, TOLERANCE, ITERATIONS = 1e-6, 1e-3, 100


@dataclass(frozen=True)
class Mixtures:
    means: Tensor
    """Fits by components by dimensions."""
    posteriors: Tensor
    """Fits by points by components."""
    likelihood: Tensor
    """Each fit's mean log-likelihood."""


def fit_mixtures(points: Tensor, components: int, rng: np.random.Generator) -> Mixtures:
    """`points` is fits by points by dimensions. Each fit starts from its own run of k-means."""
    points = points.double()
    return expectation_maximisation(points, k_means(points, components, rng))


def k_means(points: Tensor, components: int, rng: np.random.Generator) -> Tensor:
    """One-hot memberships, from k-means++ starts."""
    fits, count, _ = points.shape
    centres, chances = points[:, :0], points.new_ones(fits, count)
    for _ in range(components):
        cumulative = chances.cumsum(dim=1)
        draws = torch.as_tensor(rng.random((fits, 1))) * cumulative[:, -1:]
        chosen = (cumulative < draws).sum(dim=1)
        centres = torch.cat([centres, points[torch.arange(fits), chosen][:, None]], dim=1)
        chances = torch.cdist(points, centres).amin(dim=2).square()
    for _ in range(ITERATIONS):
        members = one_hot(torch.cdist(points, centres).argmin(dim=2), components).double()
        sizes = members.sum(dim=1)[..., None]
        before, centres = centres, torch.where(sizes > 0, members.mT @ points / sizes, centres)
        if torch.equal(before, centres):
            break
    return members


def expectation_maximisation(points: Tensor, posteriors: Tensor) -> Mixtures:
    _, count, width = points.shape
    likelihood = points.new_full(points.shape[:1], -math.inf)
    for _ in range(ITERATIONS):
        sizes = posteriors.sum(dim=1) + 1e-15
        means = posteriors.mT @ points / sizes[..., None]
        offsets = points[:, None] - means[:, :, None]
        covariances = (offsets * posteriors.mT[..., None]).mT @ offsets / sizes[..., None, None]
        roots = torch.linalg.cholesky_ex(covariances + RIDGE * torch.eye(width)).L
        distances = torch.linalg.solve_triangular(roots, offsets.mT, upper=False).square().sum(2)
        log_scale = (sizes / count).log() - roots.diagonal(dim1=2, dim2=3).log().sum(dim=2)
        joint = (log_scale[..., None] - (distances + width * math.log(2 * math.pi)) / 2).mT
        before, likelihood = likelihood, joint.logsumexp(dim=2).mean(dim=1)
        previous, posteriors = posteriors, joint.softmax(dim=2)
        if (
            torch.equal(previous, posteriors)
            or not ((likelihood - before).abs() >= TOLERANCE).any()
        ):
            break
    return Mixtures(means, posteriors, likelihood)
