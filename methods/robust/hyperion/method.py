import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from fedbench import (
    ALL_TASKS,
    Client,
    Graph,
    Method,
    Model,
    ModelFactory,
    Output,
    Peer,
    Server,
    Weights,
    call_all,
    floor_share,
    param,
)

from ..._shared.augment import random_view
from ..._shared.embeddings import cosines, unit
from ..._shared.losses import node_losses, smallest
from .prototype_sets import consensus, coordinate_costs, majority_scores, outliers, transport_cost

WIDTH, PRUNE_EVERY = 32, 5


class HyperionModel(Model):
    def __init__(self, backbone: ModelFactory, per_class: int) -> None:
        super().__init__()
        self.encoder = backbone(outputs=WIDTH)
        self.classifier = nn.Sequential(
            nn.Linear(WIDTH, 16), nn.ReLU(), nn.Linear(16, backbone.classes)
        )
        self.prototypes = nn.Parameter(torch.rand(backbone.classes, per_class, WIDTH))

    def forward(self, graph: Graph) -> Output:
        h = self.encoder(graph).logits
        return Output(self.classifier(h), h)


def nearest_prototypes(h: Tensor, y: Tensor, prototypes: Tensor) -> tuple[Tensor, Tensor]:
    """Each node's smallest squared distance to a prototype of its class, and of any other."""
    by_class = (h[:, None, None] - prototypes).square().sum(dim=3).amin(dim=2)
    is_own = y[:, None] == torch.arange(len(prototypes))
    return by_class[is_own], by_class.masked_fill(is_own, math.inf).amin(dim=1)


def prototype_contrast(prototypes: Tensor) -> Tensor:
    rows, classes = prototypes.flatten(0, 1), torch.arange(len(prototypes))
    classes = classes.repeat_interleave(prototypes.shape[1])
    kernel = (cosines(rows, rows) / 0.7).exp() * (1 - torch.eye(len(rows)))
    return (kernel.sum(dim=1) / (kernel * (classes[:, None] == classes)).sum(dim=1)).log().mean()


class HyperionClient(Client):
    method: "Hyperion"
    model: HyperionModel

    def setup(self) -> None:
        self.kept = torch.ones(len(self.labels), dtype=torch.bool)

    def objective(self) -> Tensor:
        view = random_view(self.graph, self.rng, self.method.drop, self.method.drop)
        return self.terms(self.model(self.graph), self.model(view))

    def terms(self, intact: Output, view: Output) -> Tensor:
        method, nodes, y = self.method, self.labels.nodes[self.kept], self.labels.y[self.kept]
        own, other = nearest_prototypes(intact.hidden[nodes], y, self.model.prototypes)
        near, far = own.mean(), (1 / (1e-6 + other)).mean()
        apart = prototype_contrast(self.model.prototypes)
        losses = node_losses(view.logits[nodes], y)
        agreed = view.logits[nodes].argmax(dim=1) == intact.logits[nodes].argmax(dim=1)
        supervised = (losses[agreed] if agreed.any() else losses).mean()
        self.log(near=near, far=far, prototype_contrast=apart, cross_entropy=supervised)
        pulls = method.near * near + method.far * far + method.contrast * apart
        return pulls + method.supervised * supervised

    @torch.no_grad()
    def prune(self) -> None:
        """Gives up, for good, the twentieth of its nodes that lie furthest from their class."""
        h = self.infer().hidden[self.labels.nodes]
        own, _ = nearest_prototypes(h, self.labels.y, self.model.prototypes)
        keep = max(1, floor_share(0.95, int(self.kept.sum())))
        self.kept = smallest(own.masked_fill(~self.kept, math.inf), keep)
        self.flag(~self.kept, doubts=own)


class HyperionServer(Server):
    method: "Hyperion"

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        prototypes = torch.stack([upload["prototypes"] for upload in uploads.values()])
        scores = majority_scores(prototypes)
        flagged = outliers(scores) & self.method.detect
        noisy = [peer for peer, is_flagged in zip(uploads, flagged, strict=True) if is_flagged]
        self.flag(noisy, dict(zip(uploads, (-scores.sum(dim=0)).tolist(), strict=True)))
        super().aggregate({peer: upload for peer, upload in uploads.items() if peer not in noisy})
        pooled = consensus(prototypes[~flagged])
        if self.method.refine:
            rows = self.refined(pooled.flatten(0, 1), prototypes.flatten(1, 2).double(), flagged)
            pooled = rows.view_as(pooled)
        self.weights["prototypes"] = unit(pooled).float()
        if self.clock.round > self.clock.rounds / 2 and self.clock.round % PRUNE_EVERY == 0:
            call_all(noisy, HyperionClient.prune)

    def refined(self, start: Tensor, clients: Tensor, flagged: Tensor) -> Tensor:
        """Moves each row towards the trusted clients' same row, and away from the flagged ones'."""
        rows = start.clone().requires_grad_()
        costs = transport_cost(clients, rows, coordinate_costs(start)).sum(dim=1)
        weight = (1 + math.cos(math.pi * self.clock.round / 240)) / 2
        (gradient,) = torch.autograd.grad(weight * torch.where(flagged, -costs, costs).sum(), rows)
        gradient /= gradient.norm(dim=1, keepdim=True).clamp(min=1)
        optimizer = torch.optim.Adam([rows], lr=0.005, fused=True)
        for only_one_row in torch.eye(len(rows)).repeat(3, 1):
            rows.grad = gradient * only_one_row[:, None]
            optimizer.step()
        self.log(refinement=(rows - start).norm(dim=1).mean())
        return rows.detach()


class Hyperion(Method):
    """Learns several prototypes per class, and leaves out clients whose prototypes are unusual.

    Nodes are drawn to their class's prototypes and away from the others, and a label counts only
    where a random view agrees with the intact graph. Each round, mixtures over the prototypes flag
    outlying clients; the rest are averaged, and their prototypes pooled and refined by transport
    costs. In the second half, flagged clients prune their furthest training nodes.

    With d the squared distance to the nearest prototype, the loss is near * d(own class) + far /
    d(other classes) + contrast * InfoNCE(prototypes of a class) + supervised * CE(view).
    """

    tasks = ALL_TASKS
    paper_name = "HYPERION"
    citation = (
        "Wan, Shang, Wu, Zhang, Bi, Zheng, Lin, Liu, Ma, Huang and Du. HYPERION: Fine-Grained "
        "Hypersphere Alignment for Robust Federated Graph Learning. NeurIPS 2025."
    )
    marks = ("reconstruction",)
    departures = (
        "It follows the authors' code, which does not run as published. We could not verify that "
        "this code matches the paper. As in that code, the nodes' embeddings do not lie on a "
        "sphere.",
        "With the authors' encoder, optimiser, constants and split, this implementation is far "
        "below FedAvg on Cora, with or without noise. So its scores are no verdict on the paper.",
        "The encoder is the shared backbone with 32 outputs. The authors' encoder has four wide "
        "layers.",
        "It uses Adam under every protocol, as the authors do, but with a higher learning rate "
        "that is never halved. A larger eps keeps clients from taking full steps on weights whose "
        "only gradient is the weight decay.",
        "Trusted clients are weighted by their training nodes. The authors' code counts all their "
        "nodes.",
        "Flagged clients begin to prune their nodes after half of the rounds. Pruning does not "
        "lower a client's weight.",
        "The server repeats its outlier test from nine random starts, and never flags a client "
        "that none of them finds to be an outlier. Some clients are flagged even if all are clean.",
        "The Gaussian mixtures are fitted together, from plain k-means++ starts, and the "
        "prototypes are refined in float64. The method amplifies rounding errors, so a run can "
        "differ by several points between processors.",
        "The random view drops 20% of the edges and features. The authors drop 60%, but have three "
        "times as many labels. The only supervised loss is on that view, so with our labels 60% "
        "underfits.",
        "With so few labels, the classifier's two extra layers memorise the noise before they "
        "generalise. On noisy Cora this network alone, with every other part switched off, is well "
        "below FedAvg.",
        "The weight of L_far is 0.1. With the authors' 0.9, it drives all embeddings of our "
        "smaller encoder far from the prototypes, and the model can end up predicting one class.",
    )
    client = HyperionClient
    server = HyperionServer

    optimizer: str | None = param(
        "adam:lr=0.03:eps=0.003", doc="the clients' optimiser; none follows --optimizer"
    )
    drop: float = param(
        0.2,
        search=(0.2, 0.4, 0.6),
        minimum=0,
        maximum=1,
        doc="share of edges and features dropped in the view",
    )
    prototypes: int = param(
        4, search=(2, 4), minimum=2, doc="number of prototypes for each class (M)"
    )
    far: float = param(0.1, search=(0.1, 0.9), minimum=0, doc="weight of L_far")
    near: float = param(0.0003, minimum=0, doc="weight of L_near")
    contrast: float = param(0.7, minimum=0, doc="weight of L_proto")
    supervised: float = param(0.85, minimum=0, doc="weight of L_ce")
    detect: bool = param(True, doc="false trusts every client")
    refine: bool = param(True, doc="false only pools and rescales the prototypes")

    def build(self, backbone: ModelFactory) -> Model:
        return HyperionModel(backbone, self.prototypes)
