from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from fedbench import Ability, Client, Method, Model, ModelFactory, param

from .._shared.links import Candidates, Reconstruction
from .._shared.losses import mean, node_losses
from .._shared.neighbours import nearest, unit_rows


class NRModel(Model):
    def __init__(self, backbone: ModelFactory) -> None:
        super().__init__()
        self.classifier, self.miner = backbone(), backbone()
        self.encoder = backbone(outputs=backbone.hidden, dropout=0)


@dataclass(frozen=True)
class Mined:
    """Unlabelled nodes that the miner is sure of (P), and the classifier's candidate edges."""

    nodes: Tensor
    soft_labels: Tensor
    candidates: Candidates


class NRClient(Client):
    method: "NRGNN"
    model: NRModel

    def setup(self) -> None:
        rows, everyone = unit_rows(self.graph.x), torch.arange(self.graph.size)
        ties = self.rng if self.method.random_ties else None
        edges = nearest(rows, everyone, self.labels.nodes, self.method.candidates, ties)
        self.to_labelled = Candidates(self.graph, torch.cat([edges, edges.flip(0)], dim=1))
        self.reconstruction = Reconstruction(self.graph, self.method.negatives)
        # `predict` mines too, and must not move `rng`. So mining has a seed of its own.
        self.tie_seed = int(ties.integers(2**32)) if ties else None

    @torch.no_grad()
    def mine(self, model: NRModel) -> Mined:
        h = model.encoder(self.graph).logits
        graph, _ = self.to_labelled.weighed(h, self.method.link)
        probabilities = model.miner(graph.with_features(self.graph.x)).logits.softmax(dim=1)
        nodes = self.unlabelled[probabilities[self.unlabelled].amax(dim=1) > self.method.confidence]
        ties = None if self.tie_seed is None else np.random.default_rng(self.tie_seed)
        to_mined = nearest(h, self.unlabelled, nodes, self.method.candidates, ties)
        edges = torch.cat([self.to_labelled.pairs.edges, to_mined], dim=1)
        return Mined(nodes, probabilities[nodes], Candidates(self.graph, edges))

    def train(self) -> None:
        self.mined = self.mine(self.model.eval())
        super().train()
        del self.mined  # with its edges, the largest thing that a client holds

    def objective(self) -> Tensor:
        method, mined, h = self.method, self.mined, self.model.encoder(self.graph).logits
        graph, weights = mined.candidates.weighed(h, method.link)
        out = self.model.classifier(graph)
        mining = self.loss(self.model.miner(self.to_labelled.weighed(h, method.link)[0]))
        pseudo = mean(node_losses(out.logits[mined.nodes], mined.soft_labels))
        rebuilt = self.reconstruction(h, self.rng)
        added = weights[self.graph.edges.shape[1] :].count_nonzero()
        self.log(edges_added=added, pseudo_labels=len(mined.nodes), reconstruction=rebuilt)
        return self.loss(out) + mining + method.reconstruction * rebuilt + method.pseudo * pseudo

    def adjust_gradients(self) -> None:
        if self.method.encoder_clip:
            clip_grad_norm_(self.model.encoder.parameters(), self.method.encoder_clip)

    def predict(self, model: Model) -> Tensor:
        model = cast(NRModel, model)
        h = model.encoder(self.graph).logits
        graph, _ = self.mine(model).candidates.weighed(h, self.method.link)
        return model.classifier(graph).logits


class NRGNN(Method):
    """Links nodes to similar labelled ones, and mines pseudo-labels to have more of those.

    An encoder weighs candidate edges. A miner runs on the graph with links to training nodes, and
    its confident predictions become pseudo-labels. The classifier learns from both kinds of label,
    on a graph that also has links to the pseudo-labelled nodes.

    A real edge weighs 1, and a candidate h_i . h_j, or 0 below `link`. The loss is CE(classifier) +
    CE(miner) + reconstruction * L_rec + pseudo * CE(pseudo-labels), where L_rec is N times the mean
    of (h_i . h_j - A_ij)^2 over the edges and some random non-edges.
    """

    citation = (
        "Dai, Aggarwal and Wang. NRGNN: Learning a Label Noise-Resistant Graph Neural Network on "
        "Sparsely and Noisily Labeled Graphs. KDD 2021."
    )
    departures = (
        "The paper's method is centralised, and we run it under FedAvg with the shared backbone.",
        "It uses Adam under every protocol, as the authors do, because L_rec grows with the number "
        "of nodes and diverges under SGD. A larger eps keeps a client from taking full steps on "
        "weights whose only gradient on that client is the weight decay. The learning rate is "
        "0.03, whereas the authors use 0.001.",
        "Pseudo-labels come from the global miner at the start of each round. The authors' code "
        "refreshes them when accuracy on clean validation labels improves.",
        "An unlabelled node is linked only to the pseudo-labelled nodes that the encoder rates "
        "highest, because the number of all such links is quadratic. These links carry messages "
        "only towards the pseudo-labelled node.",
        "Each node has 10 candidate edges and 10 random non-edges. The authors' 50 take longer, "
        "and score the same on the clients of Cora and CiteSeer.",
        "The encoder's gradient is clipped separately, to the length `encoder_clip`. Otherwise "
        "L_rec would use up the protocol's limit on the whole gradient, and slow down the "
        "classifier.",
        "Among equally similar nodes, candidates are drawn at random. Where many nodes have the "
        "same features, a fixed order would link them all to the same few.",
        "If a node could be linked to over 4,096 others, it chooses among at most 4,096 of them.",
    )
    client = NRClient
    newer = (*Method.newer, "encoder_clip", "random_ties")

    optimizer: str | None = param(
        "adam:lr=0.03:eps=0.003", doc="the clients' optimiser; none follows --optimizer"
    )
    reconstruction: float = param(
        0.03, search=(0.03, 0.3, 3.0), minimum=0, doc="weight of L_rec (alpha)"
    )
    confidence: float = param(
        0.8,
        search=(0.7, 0.8, 0.9),
        minimum=0,
        maximum=1,
        doc="lowest confidence of a pseudo-label (p_u)",
    )
    candidates: int = param(
        10, search=(10, 50), minimum=0, doc="candidate edges for each node (n_p)"
    )
    pseudo: float = param(1.0, minimum=0, doc="weight of the pseudo-labels (beta)")
    link: float = param(0.1, minimum=0, doc="least weight of a candidate (t_small)")
    negatives: int = param(10, minimum=0, doc="non-edges drawn at each node")
    encoder_clip: float = param(2.0, minimum=0, doc="the encoder's longest gradient; 0 is no limit")
    random_ties: bool = param(True, doc="false gives ties in similarity to the earliest node")

    def build(self, backbone: ModelFactory) -> Model:
        return NRModel(backbone)

    def needs(self) -> set[Ability]:
        return {Ability.EDGE_WEIGHTS}
