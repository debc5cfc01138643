import torch
from torch import Tensor

from fedbench import (
    Graph,
    Model,
    ModelFactory,
    Peer,
    Weights,
    call_all,
    param,
    squared_distance,
)

from .._shared.masks import Masked, MaskedClient, MaskedMethod, SimilarityServer, similarity_shares
from .._shared.probe import random_probe


class PubClient(MaskedClient):
    method: "FedPub"
    takes_batches = True

    def receive_probe(self, features: Tensor, edges: Tensor) -> None:
        self.probe = Graph(features.to(self.graph.x.dtype), edges)

    def adjust_gradients(self) -> None:
        """Add the gradient of the masks' L1 norm."""
        for mask in self.model.masks if self.method.sparsity else ():
            mask.grad.add_(mask.detach().sign(), alpha=self.method.sparsity)

    def embedding(self) -> Tensor:
        """What the masked model makes of the common random graph."""
        out = self.infer(self.probe)
        return (out.hidden if out.pre_activation is None else out.pre_activation).mean(dim=0)


class PubServer(SimilarityServer):
    method: "FedPub"

    def setup(self) -> None:
        super().setup()
        probe = random_probe(self.rng, self.backbone.features)
        call_all([peer for peer in self.peers if peer.weight], PubClient.receive_probe, *probe)

    def mixing(self, peers: list[Peer]) -> Tensor:
        embeddings = torch.stack(call_all(peers, PubClient.embedding))
        return similarity_shares(embeddings, self.method.tau)


class FedPub(MaskedMethod):
    """Mixes the models of clients that respond alike to one random graph, under private masks.

    Each client runs a common random graph through its model and sends the mean of the last hidden
    layer. Its next model is the mean of all uploads under softmax(tau * cosine) of those vectors.
    It multiplies every weight matrix by a trained mask that it keeps to itself.
    """

    paper_name = "FED-PUB"
    citation = (
        "Baek, Jeong, Jin, Yoon and Hwang. Personalized Subgraph Federated Learning. ICML 2023."
    )
    departures = (
        "The authors' loss has an L1 penalty on the masks and a proximal term, each with a weight "
        "of 0.001, but in their code neither affects a gradient. Here both work. We set both "
        "weights to 0 by default, because that is how the published scores were trained.",
        "As in the authors' code, weight decay acts on the masks, and shrinks the entries that get "
        "no gradient. The threshold for pruning is a separate parameter here.",
        "Clients do not send their masks. The authors' code sends and mixes them, but then "
        "discards the result.",
        "As in the authors' code, the random graph has no edges between its blocks.",
        "The authors use tau=5 for overlapping clients. A method does not know how the graph was "
        "partitioned, so you must set that yourself.",
    )
    client = PubClient
    server = PubServer
    ignores = ("averaging", "server_optimizer")

    tau: float = param(
        3.0,
        search=(1, 3, 5, 10),
        minimum=0,
        doc="how strongly similar clients are favoured; 0 mixes all equally",
    )
    sparsity: float = param(0.0, search=(0, 1e-6, 1e-5), minimum=0, doc="L1 on masks (lambda1)")
    proximal: float = param(
        0.0, search=(0, 0.001), minimum=0, doc="pull towards the mixture (lambda2)"
    )
    masks: bool = True
    prune: float = param(0.001, minimum=0, doc="smaller mask entries count as 0 in evaluation")

    def build(self, backbone: ModelFactory) -> Model:
        return Masked(backbone(), self.prune, self.masks)

    def penalty(self, weights: Weights, received: Weights) -> Tensor | None:
        return self.proximal * squared_distance(weights, received) if self.proximal else None
