import math
from collections.abc import Mapping

import torch
from torch import Tensor

from fedbench import (
    BatchedClient,
    Method,
    Model,
    ModelFactory,
    Output,
    Peer,
    Weights,
    call_all,
    param,
)

from ..._shared.masks import SimilarityServer
from .model import BY_FACTOR, DisenGCN
from .variational import edge_loss, jensen_shannon, kl

LOCAL_VARIANCE = 0.25
"""Of a client's latent factors around the global ones, whose own prior has a variance of 1."""
MOST_PARTNERS = 512
"""Of each node in the ELBO. With only a few, the noise in its gradient drowns the labels."""


class IIHClient(BatchedClient):
    method: "FedIIH"
    model: DisenGCN
    takes_batches = True

    def setup(self) -> None:
        self.prior = torch.zeros_like(self.model.shift)

    def receive_prior(self, prior: Tensor) -> None:
        self.prior = prior

    def extra_loss(self, out: Output) -> Tensor | float:
        """Return the negative ELBO, times its weight."""
        if not self.method.elbo:
            return 0
        mean = self.model.routed(out.hidden, self.graph)
        variance = mean.exp()
        with self.own_draws():
            z = mean + variance.sqrt() * torch.randn_like(mean)
            partners = torch.randperm(len(z))[:MOST_PARTNERS]
        divergence = kl(mean, variance, self.prior, torch.tensor(LOCAL_VARIANCE)).mean()
        rebuilt = edge_loss(z, self.graph.edges, partners)
        return self.method.elbo * (rebuilt + self.method.factors * divergence)

    def posterior(self) -> Tensor:
        """Return the mean of the subgraph's latent factors, which is also their log-variance."""
        return self.model.routed(self.infer().hidden, self.graph).mean(dim=0)


class IIHServer(SimilarityServer):
    method: "FedIIH"

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        peers, factors = list(uploads), self.method.factors
        posteriors = torch.stack(call_all(peers, IIHClient.posterior))
        if self.method.elbo:
            prior = posteriors.sum(dim=0) / (len(peers) + LOCAL_VARIANCE)
            call_all(peers, IIHClient.receive_prior, prior)
        means = posteriors.unflatten(1, (factors, -1)).transpose(0, 1)
        similarities = 1 - jensen_shannon(means, means.exp()) / math.log(2)
        self.factor_shares = (self.method.tau * similarities).softmax(dim=2)
        super().aggregate(uploads)
        for name in BY_FACTOR:
            stack = torch.stack([upload[name] for upload in uploads.values()])
            parts = stack.unflatten(-1, (factors, -1))
            mixed = torch.einsum("kij,j...kd->i...kd", self.factor_shares, parts).flatten(-2)
            for peer, tensor in zip(peers, mixed, strict=True):
                self.mixtures[peer][name] = tensor
        for peer in peers:
            self.mixtures[peer]["bias"] = self.weights["bias"]

    def mixing(self, peers: list[Peer]) -> Tensor:
        """Return the mean of the factors' shares, which is what reports draw."""
        return self.factor_shares.mean(dim=0)


class FedIIH(Method):
    """Splits the model into latent factors, and mixes each among clients that are alike in it.

    A DisenGCN projects each node into K unit vectors z_uk. Routing starts from c_uk = z_uk, and
    repeats p_uvk = softmax_k(z_vk . c_uk) and c_uk = unit(z_uk + sum_v p_uvk z_vk) over the
    neighbours v. A linear classifier reads the centres c. One more layer of routing, averaged over
    the nodes, gives a Gaussian q_mk for each client m and factor k.

    Client m gets the mean of all uploads' weights for factor k under softmax(tau * S_k), where
    S_kmn = 1 - JS(q_mk, q_nk) / ln 2. The classifier's bias is averaged as in FedAvg. The ELBO
    rebuilds the edges from sampled factors, and draws those to N(sum_m mean_m / (M + 0.25), 0.25).
    """

    citation = (
        "Yu, Chen, Tong, Gu and Gong. Modeling Inter-Intra Heterogeneity for Graph Federated "
        "Learning. AAAI 2025."
    )
    departures = (
        "It follows the authors' code and the paper's appendix, and was not checked against the "
        "paper's main text.",
        "In the authors' code, the ELBO never changes the network. Here it can, but its weight is "
        "0 by default, so that training is the same as in that code. With a weight of 1 the model "
        "collapses on Cora, as it also does with the authors' own loss function.",
        "The ELBO uses the server's estimate of the global factors, which starts at 0. In the "
        "authors' code, each client learns its own copy from a random start. On a client with over "
        "512 nodes, the ELBO pairs each node with only 512 random others.",
        "The authors' encoders for the mean and the log-variance have no weights, and differ only "
        "through dropout. Here they have no dropout, so one vector serves as both.",
        "There is one layer of routing before the classifier and one after it, as the authors have "
        "on PubMed and Photo. On Cora they have two before and two after, which takes longer.",
        "It has its own network, and takes only the width and the dropout from the shared "
        "backbone. The factors divide that width between them, whereas the authors give each "
        "factor 128 or 256 units.",
        "The authors choose the number of factors K, the dropout, the learning rate and the weight "
        "decay for each graph. Here K is 2, which is their value on Cora, and the others come from "
        "the protocol.",
        "The classifier's bias is averaged with the protocol's client weights. The authors weight "
        "all clients equally.",
    )
    client = IIHClient
    server = IIHServer
    ignores = ("server_optimizer",)

    factors: int = param(2, search=(1, 2, 4, 8), minimum=1, doc="number of latent factors (K)")
    layers: int = param(
        1, search=(1, 2, 3), minimum=1, doc="layers of routing before the classifier"
    )
    iterations: int = param(
        6, search=(2, 3, 6), minimum=1, doc="iterations of routing in each layer (T)"
    )
    tau: float = param(
        10.0,
        search=(1, 10, 100),
        minimum=0,
        doc="how strongly similar clients are favoured; 0 mixes all equally",
    )
    elbo: float = param(0.0, search=(0, 0.1, 1), minimum=0, doc="weight of the negative ELBO")

    def build(self, backbone: ModelFactory) -> Model:
        return DisenGCN(backbone, self.factors, self.layers, self.iterations)
