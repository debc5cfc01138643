"""Cosines, projections and class prototypes of embeddings."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn


def inverse_lengths(rows: Tensor) -> Tensor:
    """0 for a zero row, which so, unlike with an epsilon, has no huge gradient."""
    length: Tensor = torch.linalg.vector_norm(rows, dim=-1)
    return length.masked_fill(length == 0, torch.inf).reciprocal()


def unit(rows: Tensor) -> Tensor:
    """Rows of length 1. A zero row stays zero."""
    return rows * inverse_lengths(rows)[..., None]


def cosines(a: Tensor, b: Tensor) -> Tensor:
    """Of every row of `a` with every row of `b`; 0 for a zero row."""
    return unit(a) @ unit(b).T


def projection_head(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))


@dataclass(frozen=True)
class Prototype:
    """The mean embedding of some nodes of one class."""

    mean: Tensor
    count: int

    @classmethod
    def by_class(cls, embeddings: Tensor, labels: Tensor) -> dict[int, Self]:
        """A class without nodes has no entry, rather than a zero vector."""
        members = {label: embeddings[labels == label] for label in sorted(set(labels.tolist()))}
        return {label: cls(rows.mean(dim=0), len(rows)) for label, rows in members.items()}


def collected(uploads: Iterable[dict[int, Prototype]]) -> dict[int, list[Prototype]]:
    """For each class in rising order, the prototypes of the clients that hold it."""
    by_class = defaultdict(list)
    for upload in uploads:
        for label, prototype in upload.items():
            by_class[label].append(prototype)
    return dict(sorted(by_class.items()))


def pooled(prototypes: list[Prototype]) -> Tensor:
    """The mean over all the nodes behind the prototypes."""
    total = torch.stack([each.mean * each.count for each in prototypes]).sum(dim=0)
    return total / sum(each.count for each in prototypes)
