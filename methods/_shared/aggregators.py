"""Servers that replace the mean by a rule that resists a minority of outliers."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from fedbench import Peer, Server, Weights


class RobustServer(Server):
    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        vectors = {peer: upload.flatten() for peer, upload in uploads.items()}
        finite = {peer: vector for peer, vector in vectors.items() if vector.isfinite().all()}
        self.log(non_finite_uploads=len(uploads) - len(finite))
        super().aggregate(uploads)  # with no finite upload, the run has diverged and must say so
        if finite:
            combined = self.combine(torch.stack(list(finite.values())), list(finite))
            self.log(distance_from_mean=(combined - self.weights.flatten()).norm())
            self.weights = self.weights.unflatten(combined)

    def combine(self, uploads: Tensor, peers: Sequence[Peer]) -> Tensor:
        """One vector from a row of all parameters for each peer."""
        raise NotImplementedError


def trimmed_mean(uploads: Tensor, cut: int) -> Tensor:
    """In each coordinate, the mean without the `cut` largest and smallest; at most the median."""
    cut = min(cut, (len(uploads) - 1) // 2)
    return uploads.sort(dim=0).values[cut : len(uploads) - cut].mean(dim=0)
