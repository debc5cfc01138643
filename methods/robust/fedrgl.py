import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from fedbench import (
    Client,
    Graph,
    Method,
    Model,
    ModelFactory,
    Output,
    Peer,
    Server,
    SparseMatrix,
    Weights,
    call_all,
    dropout,
    param,
)

from .._shared.augment import random_nodes, random_view
from .._shared.embeddings import projection_head, unit
from .._shared.losses import entropy, kl, mean, node_losses

TAU = 0.5


class RGLModel(Model):
    def __init__(self, backbone: ModelFactory) -> None:
        super().__init__()
        self.network, self.head = backbone(), projection_head(backbone.hidden)
        self.dropout = backbone.dropout

    def forward(self, graph: Graph) -> Output:
        return self.network(graph)

    def project(self, hidden: Tensor) -> Tensor:
        return unit(self.head(dropout(hidden, self.dropout, self.training)))


def within_class_bar(scores: Tensor, y: Tensor, spread: float) -> Tensor:
    """Whether each score is at most its class's mean plus `spread` standard deviations."""
    members = one_hot(y).to(scores.dtype)
    counts = members.sum(dim=0)[y]
    offsets = scores - (scores @ members)[y] / counts
    deviation = ((offsets.square() @ members)[y] / (counts - 1).clamp(min=1)).sqrt()
    return offsets <= spread * deviation + 1e-6


def view_contrast(rows: Tensor) -> Tensor:
    """Of one view's rows, followed by the same nodes' in the other."""
    logits = ((rows / TAU) @ rows.T).fill_diagonal_(-torch.inf)
    return cross_entropy(logits, torch.arange(len(rows)).roll(len(rows) // 2))


def jensen_shannon(log_a: Tensor, log_b: Tensor) -> Tensor:
    middle = torch.logaddexp(log_a, log_b) - math.log(2)
    return (kl(log_a, middle) + kl(log_b, middle)) / 2


class RGLClient(Client):
    method: "FedRGL"
    model: RGLModel

    def setup(self) -> None:
        self.clean: Tensor | None = None
        nodes = self.labels.nodes.numpy(force=True)
        links = self.graph.adjacency()[nodes][:, nodes].tolil()
        links.setdiag(1)
        self.spreading = SparseMatrix.from_scipy((links.tocsr() / links.sum(axis=0)).astype("f4"))

    def train(self) -> None:
        if self.clock.round >= self.clock.rounds_in(self.method.warmup):
            own, spread = self.scores(self.infer().logits[self.labels.nodes])
            self.clean = within_class_bar(own, self.labels.y, self.method.loss_bar)
            self.clean &= within_class_bar(spread, self.labels.y, self.method.spread_bar)
            self.flag(~self.clean, doubts=own)
        super().train()

    def scores(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Each training node's loss, and its loss after spreading among training nodes."""
        y = self.labels.y
        agrees = (logits.argmax(dim=1) == y)[:, None]
        rows = torch.where(agrees, one_hot(y, self.labels.classes), logits.softmax(dim=1))
        for _ in range(self.method.steps):
            rows = 0.6 * rows + 0.4 * (self.spreading @ rows)
        return node_losses(logits, y), node_losses(rows, y)

    def loss(self, out: Output) -> Tensor:
        method, nodes = self.method, self.labels.nodes
        if self.clean is None:
            return super().loss(out) + self.pull(method.warmup_pull)
        rates = method.drop_edges, method.drop_features
        views = [self.model(random_view(self.graph, self.rng, *rates)) for _ in range(2)]
        chosen = random_nodes(self.graph.size, method.sample, self.rng)
        hidden = torch.cat([view.hidden.index_select(0, chosen) for view in views])
        contrast = view_contrast(self.model.project(hidden))
        suspects = nodes[~self.clean]
        logits = torch.stack([each.logits.index_select(0, suspects) for each in (out, *views)])
        pseudo, agreement = self.suspect_terms(logits.log_softmax(dim=2))
        self.log(contrast=contrast, pseudo_label=pseudo, agreement=agreement)
        supervised = mean(node_losses(out.logits[nodes], self.labels.y)[self.clean])
        extra = method.contrast * contrast + method.pseudo * pseudo + method.agreement * agreement
        return supervised + extra + self.pull(method.pull)

    def suspect_terms(self, suspects: Tensor) -> tuple[Tensor, Tensor]:
        """L_pl and L_js, from their log-probabilities on the intact graph and in both views."""
        confidence, guesses = suspects.detach()[1:].exp().mean(dim=0).max(dim=1)
        sure = (confidence > self.method.confidence).nonzero().flatten()
        intact, views = suspects.index_select(1, sure).split([1, 2])
        pseudo = node_losses(views.mT, guesses[sure].expand(2, -1))
        return mean(pseudo), 2 * mean(jensen_shannon(views, intact))

    def pull(self, strength: float) -> Tensor | float:
        """An unsquared distance. As a norm of norms its gradient at 0 is 0, not NaN."""
        if not strength:
            return 0.0
        gaps = [torch.dist(p, self.received[name]) for name, p in self.model.named_parameters()]
        distance: Tensor = torch.stack(gaps).norm()
        return strength * distance

    def uncertainty(self) -> float:
        logits = self.infer().logits
        logits = logits[self.unlabelled] if len(self.unlabelled) else logits
        return float(entropy(logits.softmax(dim=1)).mean())


class RGLServer(Server):
    method: "FedRGL"

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        if self.clock.round < self.clock.rounds_in(self.method.warmup):
            super().aggregate(uploads)
            return
        doubts = zip(uploads, call_all(uploads, RGLClient.uncertainty), strict=True)
        trust = {peer: 1 / (doubt + 1e-9) for peer, doubt in doubts}
        self.weights = Weights.mean(uploads.values(), trust.values())
        whole = sum(trust.values())
        low = [peer for peer in trust if trust[peer] < whole / len(trust) / 2]
        self.flag(low, {peer: -each for peer, each in trust.items()})
        self.log(shares=[trust.get(peer, 0) / whole for peer in self.peers])


class FedRGL(Method):
    """Filters labels by two losses, pseudo-labels the suspects, and weighs clients by certainty.

    After a warm-up, a node is clean if both its loss and its loss after label spreading are
    ordinary for its class. Clean nodes give a cross-entropy. Suspects get a pseudo-label where two
    random views are confident, and all nodes join a contrast between those views. The server weighs
    a client by the inverse entropy of its predictions on unlabelled nodes, and one with under
    half the mean weight counts as flagged.

    A score is ordinary up to its class's mean plus `loss_bar` or `spread_bar` deviations. The loss
    is CE(clean) + contrast * InfoNCE(views) + pseudo * CE(pseudo-labels) + agreement * JS(each
    view, intact graph) + pull * ||v - w||. The third and fourth terms cover the confident suspects
    only.
    """

    citation = (
        "Li, Qian, Li, Tan, Gan, Wang and Li. FedRGL: Robust Federated Graph Learning for Label "
        "Noise. arXiv 2411.18905."
    )
    departures = (
        "It follows the authors' code, which has different settings for each graph. We use one set "
        "for all graphs, and each of its values is theirs on some graph. Their set for Cora has "
        "lower thresholds, stronger augmentation and more contrast, and loses several points on "
        "clean labels.",
        "Both views drop edges and features at the same rates. In most of the authors' scripts, "
        "the two views have different rates.",
        "The authors' code has a proximal term, which their abstract does not mention. It is off "
        "here, although six of their seven scripts for single graphs have it on. Its gradient has "
        "the same length however close a client is to the global model, so it outweighs small "
        "gradients and can keep the model from learning.",
        "It uses Adam under every protocol, as the authors do, but with a larger eps and a "
        "learning rate of 0.03. The model must be trained by the end of the warm-up. Otherwise, "
        "when clients are weighted by their certainty, a client with a single class gets nearly "
        "all the weight.",
        "During the warm-up, clients are weighted by their training nodes. The authors' code "
        "counts all their nodes.",
        "A node whose score equals the threshold counts as clean. Otherwise the only node of a "
        "class would always be a suspect.",
        "The agreement term is a true Jensen-Shannon divergence, unlike the term in the authors' "
        "code.",
        "The projection head draws a dropout mask of its own.",
        "In each step, the contrast uses 128 random nodes of a client. `sample` sets that number.",
    )
    client = RGLClient
    server = RGLServer

    optimizer: str | None = param(
        "adam:lr=0.03:eps=0.003", doc="the clients' optimiser; none follows --optimizer"
    )
    loss_bar: float = param(
        1.0,
        search=(0.5, 1.0, 1.5),
        doc="threshold of the loss filter, in standard deviations (phi_1)",
    )
    spread_bar: float = param(
        1.0,
        search=(0.5, 1.0, 1.5),
        doc="threshold of the second filter, in standard deviations (phi_2)",
    )
    warmup_pull: float = param(
        0.0,
        search=(0.0, 0.5, 1.5),
        minimum=0,
        doc="weight of the proximal term during warm-up (mu_1)",
    )
    pull: float = param(
        0.0,
        search=(0.0, 0.5, 1.5),
        minimum=0,
        doc="weight of the proximal term after warm-up (mu_2)",
    )
    confidence: float = param(
        0.8,
        search=(0.5, 0.8, 0.95),
        minimum=0,
        maximum=1,
        doc="lowest confidence of a pseudo-label (gamma)",
    )
    contrast: float = param(0.2, search=(0.2, 1.0), minimum=0, doc="weight of L_con")
    pseudo: float = param(0.3, minimum=0, doc="weight of L_pl")
    agreement: float = param(0.4, minimum=0, doc="weight of L_js")
    steps: int = param(15, minimum=0, doc="steps of label spreading (T)")
    drop_edges: float = param(0.2, minimum=0, maximum=1, doc="share of edges dropped in each view")
    drop_features: float = param(
        0.2, minimum=0, maximum=1, doc="share of features dropped in each view"
    )
    warmup: float = param(
        0.1, search=(0.1, 0.2), minimum=0, maximum=1, doc="share of the rounds spent on warm-up"
    )
    sample: int = param(128, minimum=1, maximum=4096, doc="most nodes contrasted in a step")

    def build(self, backbone: ModelFactory) -> Model:
        return RGLModel(backbone)
