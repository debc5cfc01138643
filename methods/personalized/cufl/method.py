from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fedbench import (
    Ability,
    Graph,
    Model,
    ModelFactory,
    Peer,
    Server,
    Weights,
    call_all,
    param,
)

from ..._shared.masks import Masked, MaskedClient, MaskedMethod, SimilarityServer, similarity_shares
from ..._shared.probe import random_probe
from .curriculum import Curriculum, tolerance_at

OWN_LR, PROBE_LR = 0.05, 0.0005
WARMUP_TOLERANCE = 0.001
PRETRAINING_STEPS = 3
"""As a multiple of the run's local steps."""


class CUFLClient(MaskedClient):
    method: "CUFL"
    takes_batches = False  # it keeps a score for each edge

    def setup(self) -> None:
        self.start = self.clock.rounds_in(self.method.pretraining) if self.method.pretraining else 0
        self.next_update, self.is_pretraining = self.start, True

    def receive_probe(self, features: Tensor, edges: Tensor) -> None:
        self.probe = Curriculum(Graph(features.to(self.graph.x.dtype), edges), PROBE_LR)

    def receive(self, weights: Weights) -> None:
        if self.is_pretraining and self.clock.round >= self.start:
            self.end_pretraining()
        super().receive(weights)

    def end_pretraining(self) -> None:
        """Start the curriculum from the pretrained model, and then forget that model."""
        self.is_pretraining = False
        if not self.start:
            self.curriculum = Curriculum(self.graph, OWN_LR)
            return
        out = self.infer()
        self.curriculum = Curriculum(self.graph, OWN_LR, self.trust(out.logits))
        self.curriculum.descend(out.hidden, WARMUP_TOLERANCE)
        for mask in self.model.masks:
            mask.data.fill_(1)
        self.optimizer = self.make_optimizer(self.model.parameters())

    def trust(self, logits: Tensor) -> Tensor:
        """Return a factor for each edge, which is small where the label of an end fits badly."""
        losses = cross_entropy(logits[self.labels.nodes], self.labels.y, reduction="none")
        excess = logits.new_zeros(self.graph.size)
        excess[self.labels.nodes] = losses - losses.min()
        return (-self.method.distrust * excess[self.graph.edges].sum(dim=0)).exp()

    def local_steps(self) -> int:
        return self.clock.steps * (PRETRAINING_STEPS if self.is_pretraining else 1)

    def before_training(self) -> None:
        if self.method.curriculum and not self.is_pretraining:
            self.graph = self.curriculum.graph

    def after_training(self) -> None:
        super().after_training()
        if self.is_pretraining:
            return
        self.graph = self.curriculum.whole
        if self.clock.round >= self.next_update:
            self.next_update = self.clock.round + self.method.period
            done, rounds = self.clock.round - self.start, self.clock.rounds - self.start
            tolerance = self.method.pace * tolerance_at(done, rounds)
            for each in (self.curriculum, self.probe):
                each.update(self.infer(each.graph).hidden, tolerance)
            self.log(selected_edges=self.curriculum.is_selected.sum())

    def signature(self) -> Tensor:
        """Return how well the model has reconstructed each edge of the common random graph."""
        return self.probe.signature(self.method.drop)


class CUFLServer(SimilarityServer):
    method: "CUFL"

    def setup(self) -> None:
        super().setup()
        self.start = self.clock.rounds_in(self.method.pretraining) if self.method.pretraining else 0
        self.initial = self.weights.copied()
        probe = random_probe(self.rng, self.backbone.features)
        call_all([peer for peer in self.peers if peer.weight], CUFLClient.receive_probe, *probe)

    def round(self, peers: Sequence[Peer]) -> None:
        if self.clock.round == self.start:
            self.weights = self.initial
            self.restart_selection()
        super().round(peers)

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        if self.clock.round < self.start:
            Server.aggregate(self, uploads)
        else:
            super().aggregate(uploads)

    def mixing(self, peers: list[Peer]) -> Tensor:
        signatures = torch.stack(call_all(peers, CUFLClient.signature))
        return similarity_shares(signatures, self.method.tau)


class CUFL(MaskedMethod):
    """Trains on easy edges first, and mixes clients that find the same random edges easy.

    Each edge has a score s from 0 to 1, which descends s * (e - lambda). Here e = ((1 - cos) / 2)^2
    is the error in reconstructing the edge from its ends' hidden layer, and lambda rises during the
    run. A client trains on the edges with s > 0.3, and predicts on all of them. It also scores the
    edges of a common random graph. Its next model is the mean of all uploads under
    softmax(tau * cosine) of those scores. Private masks work as in FED-PUB.

    A model that FedAvg has pretrained gives the first scores, and is then discarded. An edge's
    weight is the share of updates that selected it, times exp(-distrust * l) for each labelled end,
    where l is that model's loss on the node, less its least loss on the client.
    """

    citation = (
        "Kang and Park. Curriculum Guided Personalized Subgraph Federated Learning. CIKM 2025."
    )
    departures = (
        "It follows the authors' code, with its values for Cora, and the two algorithm listings "
        "that come with that code. We have not checked it against the paper's main text or its "
        "scores.",
        "tau is fixed at the authors' starting value. They adapt it between 3 and 10 by each "
        "client's validation loss, but here clients never see validation labels.",
        "Pretraining takes the first fifth of the rounds, with three times the usual local steps, "
        "and none of these rounds can be selected. The authors pretrain in a separate run of 200 "
        "rounds.",
        "The authors pretrain with FedProx, and afterwards add a proximal term and an L1 norm of "
        "the masks to the loss. None of these terms affects a gradient in their code, so we leave "
        "them out.",
        "An edge's weight falls with how far the loss of each labelled end exceeds the client's "
        "smallest loss. We take that minimum over the training nodes. The authors' code takes it "
        "over all nodes, and so reads the labels of all of them.",
        "The network is the shared backbone, with its dropout and a mask on every weight matrix. "
        "The authors' network has no dropout, and no mask on its head.",
        "Clients do not send their masks. The authors' code sends and mixes them, but then "
        "discards the result.",
        "The edges' scores are trained by Adam without weight decay. The authors use a decay of "
        "0.000001.",
        "If a client sits out a round in which the curriculum is updated, it makes that update in "
        "its next round.",
    )
    client = CUFLClient
    server = CUFLServer
    ignores = ("averaging", "server_optimizer")

    tau: float = param(
        5.0,
        search=(3, 5, 10),
        minimum=0,
        doc="how strongly similar clients are favoured; 0 mixes all equally",
    )
    pace: float = param(1.0, search=(0.3, 1, 3), above=0, doc="the last value of lambda")
    period: int = param(5, minimum=1, doc="rounds between two updates of the scores")
    pretraining: float = param(
        0.2,
        search=(0, 0.1, 0.2),
        minimum=0,
        below=1,
        doc="share of the rounds spent on pretraining",
    )
    distrust: float = param(
        2.0, search=(0, 2), minimum=0, doc="penalty on the edges at badly fitted labels"
    )
    drop: float = param(0.3, minimum=0, maximum=1, doc="share of the lowest scores sent as 0")
    curriculum: bool = param(True, doc="false trains on all edges")
    masks: bool = True
    prune: float = param(0.001, minimum=0, doc="smaller mask entries count as 0 in evaluation")

    def build(self, backbone: ModelFactory) -> Model:
        return Masked(backbone(), self.prune, self.masks)

    def needs(self) -> set[Ability]:
        return {Ability.EDGE_WEIGHTS}
