"""A server that keeps a model for each client."""

from collections.abc import Mapping

import torch
from torch import Tensor

from fedbench import Peer, Server, Weights


class MixingServer(Server):
    """An absent client keeps its mixture. One that has none yet gets FedAvg's average."""

    def setup(self) -> None:
        self.mixtures: dict[Peer, Weights] = {}
        self.shares = torch.zeros(len(self.peers), len(self.peers))
        """Each client's latest row of the mixing matrix."""

    def mixing(self, peers: list[Peer]) -> Tensor:
        """Row k holds the shares, summing to 1, of each upload in peer k's model."""
        raise NotImplementedError

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        super().aggregate(uploads)
        vectors = torch.stack([upload.flatten() for upload in uploads.values()])
        shares = self.mixing(list(uploads)).to(vectors.dtype)
        for peer, vector in zip(uploads, shares @ vectors, strict=True):
            self.mixtures[peer] = self.weights.unflatten(vector)
        self.log(own_share=shares.diagonal().mean(), partners=(shares > 0).sum() / len(shares) - 1)
        ids = torch.tensor([peer.id for peer in uploads])
        self.shares[ids] = 0
        self.shares[ids[:, None], ids] = shares.to(self.shares.dtype)
        if self.clock.is_last_round:
            self.log(mixing=self.shares)

    def download(self, peer: Peer) -> Weights:
        return self.mixtures.get(peer, self.weights)

    def scored(self, peer: Peer) -> Weights | None:
        return self.download(peer)
