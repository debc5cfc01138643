from collections.abc import Mapping
from typing import Literal, cast

import torch
from torch import Tensor, nn

from fedbench import (
    ALL_TASKS,
    Graph,
    Method,
    Model,
    ModelFactory,
    Output,
    Peer,
    Weights,
    dropout,
    param,
)

from ..._shared.embeddings import unit
from ..._shared.masks import Masked, MaskedClient, MaskedMethod, SimilarityServer, similarity_shares
from .line_kernel import smoothed

VECTOR = "network.vector"


class AuxModel(Model):
    """Classifies each node from its embedding and from those of the nodes that score like it."""

    def __init__(self, backbone: ModelFactory, method: "FedAux") -> None:
        super().__init__()
        self.method, self.dropout = method, backbone.dropout
        self.encoder = backbone(outputs=backbone.hidden, head=False)
        is_mlp = method.head == "mlp"
        self.head = nn.Linear(2 * backbone.hidden, backbone.hidden if is_mlp else backbone.classes)
        self.last = nn.Linear(backbone.hidden, backbone.classes) if is_mlp else None
        vector = (torch.rand if method.start == "uniform" else torch.randn)(backbone.hidden)
        self.vector = nn.Parameter(unit(vector) if method.renormalize else vector)

    def renormalize(self) -> None:
        if self.method.renormalize:
            self.vector.data.copy_(unit(self.vector.data))

    def forward(self, graph: Graph) -> Output:
        if self.training:
            self.renormalize()  # after the mixing, and after each step but the last
        pre_activation = self.encoder(graph).logits
        hidden = pre_activation.relu()
        h = dropout(hidden, self.dropout, self.training)
        # The head on [h, z]. Smoothing is linear, and cheaper after the head has narrowed the rows.
        from_h, from_z = (h @ half.T for half in self.head.weight.chunk(2, dim=1))
        from_z = smoothed(from_z, self.method.scores(h, self.vector), self.method.sigma)
        z = from_h + from_z + self.head.bias
        return Output(self.last(z.relu()) if self.last else z, hidden, pre_activation)


class AuxClient(MaskedClient):
    method: "FedAux"
    takes_batches = False  # its kernel spans all of a client's nodes

    @property
    def vector(self) -> Tensor:
        return cast(AuxModel, self.model.network).vector.data

    def after_training(self) -> None:
        super().after_training()
        cast(AuxModel, self.model.network).renormalize()
        if self.clock.is_last_round or self.clock.round % 10 == 0:
            h = self.infer().hidden
            spread = self.method.scores(h, self.vector).std(correction=0)
            self.log(score_spread=spread, principal_angle=principal_angle(h, self.vector))


def principal_angle(h: Tensor, vector: Tensor) -> Tensor:
    """Degrees, from 0 to 90, between `vector` and the first principal component of the rows."""
    # Dead units give many zero eigenvalues, on which the solver often fails in float32.
    centred, vector = (h - h.mean(dim=0)).double(), vector.double()
    try:
        component = torch.linalg.eigh((centred.T @ centred).nan_to_num(0, 0, 0))[1][:, -1]
    except RuntimeError:  # a diagnostic must not end a run
        return torch.tensor(torch.nan)
    return torch.dot(unit(vector), component).abs().clamp(max=1).acos().rad2deg()


class AuxServer(SimilarityServer):
    method: "FedAux"

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        self.vectors = torch.stack([upload[VECTOR] for upload in uploads.values()])
        super().aggregate(uploads)

    def mixing(self, peers: list[Peer]) -> Tensor:
        return similarity_shares(self.vectors, self.method.alpha)


class FedAux(MaskedMethod):
    """Smooths embeddings along a learnt direction, and mixes clients whose directions agree.

    A projection vector a gives each node a score. A Gaussian kernel on the scores averages the
    embeddings h into z, and a linear head reads [h, z]. The server gives each client the mean of
    all models under softmax(alpha * cosine) of their vectors. Private masks work as in FED-PUB.

    s_i = cos(h_i, a), K_ij = exp(-(s_i - s_j)^2 / sigma^2), and z_i = sum_j K_ij h_j / sum_j K_ij.
    """

    tasks = ALL_TASKS
    citation = (
        "Zhuo, Zhan and Yu. Personalized Subgraph Federated Learning with Differentiable Auxiliary "
        "Projections. NeurIPS 2025."
    )
    departures = (
        "The defaults follow the authors' code as it produced their logged result. It has cosine "
        "scores, a masked linear head, and a projection vector that starts from a uniform "
        "distribution and is not renormalised. The paper describes "
        "head=mlp:score=paper:start=gaussian, but does not give the size of that head.",
        "The clients' projection vectors stay nearly parallel, so at the default alpha the server "
        "mixes their models almost equally. The logged value `own_share` shows this.",
        "The network has the backbone's width. The paper's scores on Cora are the best over "
        "several widths, up to 256.",
        "All of the backbone's layers form the encoder, so under the robust protocol the model has "
        "one layer more than FedAvg's.",
        "The Gaussian kernel is approximated by a Taylor series, or on a grid if sigma is small, "
        "instead of being built as a dense matrix. The values agree to about 1e-5.",
        "Theorem 3.1 of the paper does not hold. It says that training turns the projection vector "
        "towards the first principal component, by Oja's rule. But the printed update has the "
        "wrong sign, and leads to the last component. And the true gradient vanishes as sigma goes "
        "to 0, whereas the theorem has it grow. We log the angle to the first component as "
        "`principal_angle`, and never rely on it.",
    )
    client = AuxClient
    server = AuxServer
    ignores = ("averaging", "server_optimizer")

    alpha: float = param(
        10.0,
        search=(1, 10, 100),
        minimum=0,
        doc="how strongly similar clients are favoured; 0 mixes all equally",
    )
    sigma: float = param(1.0, search=(0.1, 0.3, 1), minimum=0.001, doc="the kernel's bandwidth")
    score: Literal["cosine", "paper"] = param(
        "cosine", doc="the paper's is h . a over the largest length of any h"
    )
    start: Literal["uniform", "gaussian"] = param("uniform", doc="how the vector is first drawn")
    head: Literal["mlp"] | None = param(None, doc="mlp adds a hidden layer to the linear head")
    newer = (*Method.newer, "head")
    renormalize: bool = param(False, doc="keep the vector at length 1")
    masks: bool = True
    prune: float = param(0.001, minimum=0, doc="smaller mask entries count as 0 in evaluation")

    def build(self, backbone: ModelFactory) -> Model:
        return Masked(AuxModel(backbone, self), self.prune, self.masks)

    def scores(self, h: Tensor, vector: Tensor) -> Tensor:
        lengths = torch.linalg.vector_norm(h, dim=1)
        if self.score == "cosine":
            vector = unit(vector)
        else:
            lengths = lengths.max()
        result: Tensor = h @ vector / lengths.masked_fill(lengths == 0, torch.inf)
        return result
