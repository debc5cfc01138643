"""Private masks on a model's weight matrices, and a server that mixes by similarity."""

import torch
from torch import Tensor, nn
from torch.func import functional_call

from fedbench import Client, Graph, Model, Output, Peer, Weights

from .embeddings import cosines
from .personal import MixingServer


class Masked(Model):
    """Runs `network` with every matrix multiplied, entry by entry, by a trained mask of ones.

    In evaluation, mask entries of a magnitude below `prune` count as 0.
    """

    def __init__(self, network: Model, prune: float, active: bool = True) -> None:
        super().__init__()
        self.network, self.prune = network, prune
        matrices = {name: p for name, p in network.named_parameters() if active and p.ndim == 2}
        self.names = list(matrices)
        self.masks = nn.ParameterList(torch.ones_like(matrix) for matrix in matrices.values())

    def forward(self, graph: Graph) -> Output:
        masked = {}
        for name, mask in zip(self.names, self.masks, strict=True):
            if not self.training:
                mask = nn.functional.hardshrink(mask, self.prune)
            masked[name] = self.network.get_parameter(name) * mask
        out: Output = functional_call(self.network, masked, graph, tie_weights=False)
        return out


def unmasked(weights: Weights) -> Weights:
    return Weights({name: each for name, each in weights.items() if not name.startswith("masks.")})


class MaskedClient(Client):
    """Masks train in the weights' optimiser, under its decay, and never leave the client."""

    model: Masked

    def fit(self) -> Weights:
        upload = unmasked(super().fit())
        if self.model.masks and self.clock.is_last_round:
            masks = torch.cat([mask.flatten() for mask in self.model.masks])
            self.log(mean_mask=masks.mean(), pruned=(masks.abs() < self.model.prune).float().mean())
        return upload


class SimilarityServer(MixingServer):
    """Scores each client's own masked model, after its local steps."""

    def setup(self) -> None:
        super().setup()
        self.weights = unmasked(self.weights)

    def scored(self, peer: Peer) -> Weights | None:
        return None if peer in self.mixtures else self.weights


def similarity_shares(vectors: Tensor, sharpness: float) -> Tensor:
    """Row k is the softmax of `sharpness` times the cosines of vector k with all, itself too."""
    return (sharpness * cosines(vectors, vectors)).softmax(dim=1)
