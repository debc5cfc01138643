"""Servers that replace the mean by a rule that resists a minority of outliers."""

from collections.abc import Mapping, Sequence
from itertools import compress

import torch
from torch import Tensor

from fedbench import Peer, Server, Weights


class RobustServer(Server):
    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        vectors = {peer: upload.flatten() for peer, upload in uploads.items()}
        finite = {peer: vector for peer, vector in vectors.items() if vector.isfinite().all()}
        self._broken = [peer for peer in uploads if peer not in finite]
        self.log(non_finite_uploads=len(self._broken))
        self.previous = self.weights.flatten()
        super().aggregate(uploads)  # with no finite upload, the run has diverged and must say so
        if finite:
            combined = self.combine(torch.stack(list(finite.values())), list(finite))
            self.log(distance_from_mean=(combined - self.weights.flatten()).norm())
            self.weights = self.weights.unflatten(combined)

    def combine(self, uploads: Tensor, peers: Sequence[Peer]) -> Tensor:
        """One vector from a row of all parameters for each peer."""
        raise NotImplementedError

    def judge(self, peers: Sequence[Peer], suspect: Tensor, doubts: Tensor) -> None:
        """Flags by a mask. A peer whose upload was not finite is the most suspect of all."""
        ranked = dict(zip(peers, doubts.tolist(), strict=True))
        flagged = [*compress(peers, suspect), *self._broken]
        self.flag(flagged, ranked | dict.fromkeys(self._broken, torch.inf))


def trimmed_mean(uploads: Tensor, cut: int) -> Tensor:
    """In each coordinate, the mean without the `cut` largest and smallest; at most the median."""
    cut = min(cut, (len(uploads) - 1) // 2)
    return uploads.sort(dim=0).values[cut : len(uploads) - cut].mean(dim=0)


def squared_distances(uploads: Tensor) -> Tensor:
    """Between all uploads, and infinite from one to itself."""
    # From the shortest upload, or the products would drown the small differences.
    centred = uploads.double() - uploads[uploads.norm(dim=1).argmin()]
    distances = torch.cdist(centred, centred, compute_mode="use_mm_for_euclid_dist").square()
    return ((distances + distances.T) / 2).fill_diagonal_(torch.inf)


def krum_scores(distances: Tensor, bad: int) -> Tensor:
    """Each upload's summed squared distance to the K - f - 2 nearest others, or the nearest."""
    return distances.sort(dim=1).values[:, : max(1, len(distances) - bad - 2)].sum(dim=1)
