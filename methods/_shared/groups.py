"""Splitting clients or nodes into a high and a low group."""

import warnings

import torch
from torch import Tensor

GUARD_MARGIN = 1.2


def high_group(points: Tensor, seed: int = 0, least_variance: float = 1e-6) -> Tensor:
    """A mask of the points in the higher component of a mixture of two Gaussians.

    It splits any points that differ at all, noisy or not. The mask is empty if they do not.
    """
    from sklearn.mixture import GaussianMixture  # takes a second, which only a run should pay

    nobody = torch.zeros(len(points), dtype=torch.bool)
    if len(points) < 2 or not points.isfinite().all():
        return nobody
    rows = points.double().reshape(len(points), -1).numpy(force=True)
    if (rows.max(axis=0) - rows.min(axis=0)).max() < 1e-8:
        return nobody
    mixture = GaussianMixture(
        2, covariance_type="diag", reg_covar=least_variance, random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):  # a fit that has not converged still splits
        components = mixture.fit_predict(rows)
    high = torch.tensor(components == mixture.means_.sum(axis=1).argmax())
    return nobody if high.all() else high


def guarded(high: Tensor, raw: Tensor) -> Tensor:
    """The same mask if the high group's mean is at least 20% above the other's, else nobody."""
    return high & (raw[high].mean() >= GUARD_MARGIN * raw[~high].mean())
