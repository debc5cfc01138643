import math
from typing import cast

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from fedbench import Ability, Client, Method, Model, ModelFactory, SparseMatrix, param

from .._shared.embeddings import unit
from .._shared.links import Candidates, Reconstruction
from .._shared.losses import mean
from .._shared.neighbours import nearest, unit_rows
from .._shared.small_losses import Ranking, easiest


class RTModel(Model):
    def __init__(self, backbone: ModelFactory) -> None:
        super().__init__()
        self.first, self.second = backbone(), backbone()
        self.encoder = backbone(outputs=backbone.hidden, dropout=0)


def both_losses(peers: Tensor, y: Tensor) -> Tensor:
    """For each node, the sum of the two peers' cross-entropies."""
    return -peers.gather(2, y.expand(2, -1)[..., None]).sum(dim=(0, 2))


def verdicts(peers: Tensor) -> tuple[Tensor, Tensor]:
    """The first peer's classes, and the product of top probabilities: 0 where peers differ."""
    top, classes = peers.detach().max(dim=2)
    return classes[0], top.sum(dim=0).exp() * (classes[0] == classes[1])


def disagreement(peers: Tensor) -> Tensor:
    """The mean KL in both directions."""
    return mean(torch.linalg.vecdot(peers.exp().diff(dim=0), peers.diff(dim=0)))


class RTClient(Client):
    """`peers` are always both networks' log-probabilities: 2 by nodes by classes."""

    method: "RTGNN"
    model: RTModel

    def setup(self) -> None:
        rows, count = unit_rows(self.graph.x), self.method.candidates
        ties = self.rng if self.method.random_ties else None
        outward = nearest(rows, self.labels.nodes, self.unlabelled, count, ties)
        inward = nearest(rows, self.unlabelled, self.labels.nodes, count, ties)
        self.candidates = Candidates(self.graph, torch.cat([outward, inward], dim=1))
        self.reconstruction = Reconstruction(self.graph, self.method.negatives)
        edges = torch.cat([self.graph.edges, self.candidates.pairs.edges], dim=1)
        chosen = torch.isin(edges[1], self.labels.nodes).nonzero().flatten()
        self.into_training = chosen[edges[1, chosen].argsort(stable=True)]
        source, target = edges[:, self.into_training]
        self.incoming = torch.searchsorted(self.labels.nodes, target), source

    def run(self, model: RTModel) -> tuple[Tensor, Tensor, Tensor]:
        """The encoder's embeddings, the edge weights that they give, and the peers on those."""
        h = unit(model.encoder(self.graph).logits)
        graph, weights = self.candidates.weighed(h, self.method.link)
        graph = graph.with_features(self.graph.x)
        logits = torch.stack([model.first(graph).logits, model.second(graph).logits])
        return h, weights, logits.log_softmax(dim=2)

    def objective(self) -> Tensor:
        method, (h, weights, peers) = self.method, self.run(self.model)
        training = peers.index_select(1, self.labels.nodes)
        guesses, certainty = verdicts(peers)
        sure = self.unlabelled[certainty[self.unlabelled] > method.confidence**2]
        others = peers.index_select(1, sure)
        pseudo, between = mean(both_losses(others, guesses[sure])), disagreement(others)
        if self.clock.elapsed:
            between = between + disagreement(training)
        within = self.neighbour_divergence(peers, weights.detach())
        rebuilt = self.reconstruction(h, self.rng)
        added = weights[self.graph.edges.shape[1] :].count_nonzero()
        self.log(edges_added=added, pseudo_labels=len(sure), reconstruction=rebuilt)
        labelled = self.governed_loss(training, self.clock.progress)
        return (
            labelled
            + pseudo
            + method.reconstruction * rebuilt
            + method.consistency * (between + within)
        )

    def adjust_gradients(self) -> None:
        if self.method.encoder_clip:
            clip_grad_norm_(self.model.encoder.parameters(), self.method.encoder_clip)

    def governed_loss(self, peers: Tensor, progress: float) -> Tensor:
        """L_lab: small losses count fully, sure contradictions are corrected, the rest damped."""
        y = self.labels.y
        losses = both_losses(peers, y)
        share = max(1 - progress / 2, int((losses < losses.mean()).sum()) / len(y))
        clean = easiest(losses, share, self.labels, self.method.ranking)
        guesses, certainty = verdicts(peers)
        bar = 1 - (1 - 1 / self.labels.classes) * progress
        corrected = ~clean & (guesses != y) & (certainty > bar)
        self.flag(~clean, doubts=losses)
        self.log(corrected=corrected.sum())
        correction = certainty ** ((1 - progress) / 2) * both_losses(peers, guesses)
        rest = torch.where(corrected, correction, self.method.damping * losses)
        return torch.where(clean, losses, rest).mean()

    def neighbour_divergence(self, peers: Tensor, weights: Tensor) -> Tensor:
        """L_intra: each training node should predict what its weighted neighbours do."""
        shape, logs = (len(self.labels), self.graph.size), peers.transpose(0, 1).flatten(1)
        links = SparseMatrix.from_entries(*self.incoming, weights[self.into_training], shape)
        # KL is linear in the neighbours' p and p ln p, so those are averaged first.
        chances = logs.detach().exp()
        parts = chances, chances * logs.detach(), chances.new_ones(len(chances), 1)
        sums, terms, totals = (links @ torch.cat(parts, dim=1)).split(chances.shape[1], dim=1)
        own = logs.index_select(0, self.labels.nodes)
        return torch.sum((terms - sums * own) / totals.clamp(min=1e-12)) / len(self.labels)

    def predict(self, model: Model) -> Tensor:
        return self.run(cast(RTModel, model))[2].logsumexp(dim=0) - math.log(2)


class RTGNN(Method):
    """Two peer networks sort labels into clean, corrected and doubtful, using learnt links.

    An encoder weighs candidate edges between labelled and unlabelled nodes with similar features.
    The peers also learn from their confident agreements on unlabelled nodes, and are kept close to
    each other and to their neighbours. Nodes outside the clean set count as flagged.

    The loss is L_lab + CE(pseudo-labels) + reconstruction * L_rec + consistency * (KL between the
    peers + KL from neighbours), with NRGNN's L_rec. In L_lab, the smallest losses of each
    label count fully: the share 1 - progress / 2, or the share of all losses that lies below their
    mean if that is more. Another label that both peers surely contradict is replaced, and weighted
    by their certainty; the rest count `damping` times.
    """

    citation = (
        "Qian, Ying, Hu, Zhou, Chen, Chen and Wu. Robust Training of Graph Neural Networks via "
        "Noise Governance. WSDM 2023."
    )
    departures = (
        "The paper's method is centralised, and we run it under FedAvg with the shared backbone.",
        "It uses Adam under every protocol, as the authors do, because L_rec grows with the number "
        "of nodes and is too steep for SGD. A larger eps keeps a client from taking full steps on "
        "weights whose only gradient on that client is the weight decay. The learning rate is "
        "0.03, whereas the authors use 0.001.",
        "Each node has 10 candidate edges and 10 random non-edges. The authors' 100 would swamp a "
        "client's small graph.",
        "The threshold for correcting a label uses the number of classes, whereas the authors' "
        "code uses the number of training nodes. No gradient passes through the weight of a "
        "corrected label.",
        "The divergence from a neighbour is weighted by their edge's weight, and an existing edge "
        "is never a candidate. The authors' code intends both, but does not do them.",
        "At least one label counts as clean. Otherwise a client with a single label would always "
        "doubt it.",
        "We predict with the mean of the two peers' probabilities. The authors report the mean of "
        "their accuracies.",
        "Losses are ranked separately for each label. The paper ranks all nodes together "
        "(ranking=all). But a class that is rare on a client has high losses, so that doubts the "
        "whole class, even if its labels are right.",
        "The encoder's gradient is clipped separately, to the length `encoder_clip`. Otherwise "
        "L_rec would use up the protocol's limit on the whole gradient, and slow down the peers.",
        "Among equally similar nodes, candidates are drawn at random. Where many nodes have the "
        "same features, a fixed order would link them all to the same few.",
        "If a node could be linked to over 4,096 others, it chooses among at most 4,096 of them.",
    )
    client = RTClient
    newer = (*Method.newer, "encoder_clip", "random_ties")

    optimizer: str | None = param(
        "adam:lr=0.03:eps=0.003", doc="the clients' optimiser; none follows --optimizer"
    )
    candidates: int = param(
        10, search=(0, 10, 25), minimum=0, doc="candidate edges for each node (K)"
    )
    link: float = param(
        0.05, search=(0.05, 0.5), minimum=0, doc="least weight of a candidate edge (tau)"
    )
    reconstruction: float = param(
        1.0, search=(0.03, 0.3, 1.0), minimum=0, doc="weight of L_rec (alpha)"
    )
    confidence: float = param(
        0.95, search=(0.8, 0.95), minimum=0, maximum=1, doc="lowest confidence of a pseudo-label"
    )
    damping: float = param(0.1, minimum=0, doc="weight of doubtful labels (gamma)")
    consistency: float = param(0.1, minimum=0, doc="weight of both divergences (lambda)")
    negatives: int = param(10, minimum=0, doc="non-edges drawn at each node")
    encoder_clip: float = param(2.0, minimum=0, doc="the encoder's longest gradient; 0 is no limit")
    random_ties: bool = param(True, doc="false gives ties in similarity to the earliest node")
    ranking: Ranking = param("class", doc="rank losses within each class, or over all nodes")

    def build(self, backbone: ModelFactory) -> Model:
        return RTModel(backbone)

    def needs(self) -> set[Ability]:
        return {Ability.EDGE_WEIGHTS}
