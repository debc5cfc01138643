"""Per-node losses, and ways to pick and average them."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def node_losses(logits: Tensor, y: Tensor) -> Tensor:
    """The cross-entropy of each row."""
    return cross_entropy(logits, y, reduction="none")


def mean(values: Tensor) -> Tensor:
    """0 for an empty set, where torch gives NaN."""
    return values.sum() / max(1, values.numel())


def kl(log_a: Tensor, log_b: Tensor) -> Tensor:
    """KL(a || b) for each row, from log-probabilities."""
    return (log_a.exp() * (log_a - log_b)).sum(dim=-1)


def entropy(probabilities: Tensor) -> Tensor:
    """Of each row, in nats."""
    return -torch.xlogy(probabilities, probabilities).sum(dim=-1)


def smallest(scores: Tensor, count: int) -> Tensor:
    """A mask of the `count` smallest scores. Ties go to the earlier position."""
    mask = torch.zeros_like(scores, dtype=torch.bool)
    mask[scores.argsort(stable=True)[:count]] = True
    return mask
