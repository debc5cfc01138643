import math
import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from fedbench import Ability, Client, Method, Output, Peer, Server, Weights, call_all, param

from ..._shared.augment import random_nodes
from ..._shared.embeddings import Prototype, collected, cosines, inverse_lengths, pooled, unit
from ..._shared.losses import kl
from .influence import breadth, depth
from .low_rank import LowRankPropagation

NEGLIGIBLE = 1e-3
LOG_DOMAIN_BELOW = 0.05
"""For a smaller regulariser, exp(-cost / regulariser) underflows in float32."""


class AuraClient(Client):
    method: "Aura"

    def setup(self) -> None:
        self.anchors: Tensor | None = None
        if self.method.sfa:
            operator = LowRankPropagation.of(self.graph, self.method.rank, self.rng)
            self.low_rank_view = self.graph.with_operator(operator)
        if self.method.fkd:
            self.core = self.choose_core()

    def choose_core(self) -> Tensor:
        """The most influential third of the training nodes, as positions in `labels`."""
        adjacency, nodes = self.graph.adjacency(), self.labels.nodes.numpy(force=True)
        restart = self.method.restart
        score = breadth(adjacency, nodes, restart) + self.method.depth * depth(adjacency, restart)
        # Rounded, so that nodes that are alike tie exactly and go by index.
        best_first = np.argsort(-score[nodes].round(10), kind="stable")
        return torch.tensor(best_first[: math.ceil(len(nodes) / 3)])

    def embed(self, out: Output) -> Tensor:
        return out.logits if self.method.embedding == "logits" else out.hidden

    def receive_anchors(self, anchors: Tensor) -> None:
        """Follows `receive`, so the model is still the global one, which is the teacher."""
        self.anchors = anchors
        self.teacher = relations(self.embed(self.infer()), anchors, self.method.tau)

    def objective(self) -> Tensor:
        views = [self.graph, self.low_rank_view] if self.method.sfa else [self.graph]
        outputs = self.model.views(views)
        h, total = self.embed(outputs[0]), self.loss(outputs[0])
        self.log(cross_entropy=total)
        if self.method.sfa:
            total = total + self.method.sfa * self.alignment(h, self.embed(outputs[1]))
        if self.anchors is not None:
            term = divergence(relations(h, self.anchors, self.method.tau), self.teacher)
            self.log(distillation=term)
            total = total + self.method.fkd * term
        return total

    def alignment(self, h: Tensor, g: Tensor) -> Tensor:
        """<P, C>: L_sfa less the plan's entropy term, which has the same gradient."""
        if self.method.sample < len(h):
            nodes = random_nodes(len(h), self.method.sample, self.rng)
            h, g = h.index_select(0, nodes), g.index_select(0, nodes)
        # A node without features gets only rounding errors from the view, and a cosine's gradient
        # grows as a row shrinks.
        lengths = g.detach().norm(dim=1, keepdim=True)
        h, g = unit(h), unit(g * (lengths > NEGLIGIBLE * lengths.mean()))
        plan = transport_plan(1 - h.detach() @ g.detach().T, self.method.entropy)
        term = plan.sum() - (h * (plan @ g)).sum()
        self.log(alignment=term)
        return term

    def prototypes(self) -> dict[int, Prototype]:
        h = self.embed(self.infer())
        return Prototype.by_class(h[self.labels.nodes[self.core]], self.labels.y[self.core])


def transport_plan(cost: Tensor, regulariser: float) -> Tensor:
    """Return the P with uniform marginals that minimises <P, cost> - regulariser * H(P).

    The minimum's gradient in `cost` is exactly P, so descending <P, cost> with P fixed is enough.
    """
    import ot  # takes a second, which planning and `list` can do without

    # POT is fastest on NumPy arrays, and its batched solvers are slower than a call per client.
    costs = cost.numpy(force=True)
    a, b = (np.full(size, 1 / size, costs.dtype) for size in costs.shape)
    solver = "sinkhorn_log" if regulariser < LOG_DOMAIN_BELOW else "sinkhorn"
    with warnings.catch_warnings(action="ignore"):  # a diverged run has NaN costs
        return torch.as_tensor(ot.sinkhorn(a, b, costs, regulariser, solver, stopThr=1e-6))


def relations(h: Tensor, anchors: Tensor, tau: float) -> Tensor:
    """For each node, the log of a distribution over the anchors."""
    # With nodes along the last axis, the product and the softmax work on whole vectors.
    scores = (unit(anchors) / tau) @ h.T
    return (scores * inverse_lengths(h)).log_softmax(dim=0).T


def divergence(student: Tensor, teacher: Tensor) -> Tensor:
    """The mean KL(student || teacher), from log-probabilities."""
    return kl(student, teacher).mean()


class AuraServer(Server):
    method: "Aura"

    def setup(self) -> None:
        self.anchors: dict[int, Tensor] = {}

    def round(self, peers: Sequence[Peer]) -> None:
        super().round(peers)
        if self.method.fkd:
            self.update_anchors(call_all(peers, AuraClient.prototypes))

    def train_all(self, peers: Sequence[Peer]) -> list[Weights]:
        call_all(peers, Client.receive, self.weights)
        if self.anchors:
            anchors = torch.stack([self.anchors[label] for label in sorted(self.anchors)])
            call_all(peers, AuraClient.receive_anchors, anchors)
        return call_all(peers, Client.fit)

    def update_anchors(self, uploads: Sequence[dict[int, Prototype]]) -> None:
        """A class that nobody sent keeps its anchor."""
        for label, sent in collected(uploads).items():
            asked = self.rng.permutation(len(sent))[
                : math.ceil(self.method.share * len(sent) - 1e-9)
            ]
            self.anchors[label] = consensus([sent[index] for index in sorted(asked)])
        self.log(anchors=len(self.anchors))


def cohesion(prototypes: Sequence[Prototype]) -> Tensor:
    """Each prototype's summed cosine with the others."""
    means = torch.stack([prototype.mean for prototype in prototypes]).double()
    return cosines(means, means).fill_diagonal_(0).sum(dim=1)


def consensus(prototypes: Sequence[Prototype]) -> Tensor:
    """The pooled mean of the more cohesive half. Ties go to the earlier client."""
    best_first = cohesion(prototypes).round(decimals=6).argsort(descending=True, stable=True)
    return pooled([prototypes[index] for index in best_first[: math.ceil(len(prototypes) / 2)]])


class Aura(Method):
    """Aligns embeddings with a low-rank view of the graph, and distils class relations.

    The local loss is CE + sfa * L_sfa + fkd * L_fkd, and the server averages as FedAvg does.

    Structure: the same weights run on the real graph and on its best approximation of low rank.
    L_sfa is the entropic transport cost, under 1 - cosine, between the two sets of embeddings.

    Semantics: each client sends class prototypes of its core, the training nodes of highest
    breadth and depth of influence. The server pools the most cohesive ones into an anchor per
    class. L_fkd is KL(local model || global model) between each node's softmax of cosines with
    those anchors.
    """

    paper_name = "AURA"
    citation = (
        "AURA: Structural and Semantic Calibration for Robust Federated Graph Learning. "
        "Anonymous manuscript under review."
    )
    marks = ("reimplementation",)
    departures = (
        "We wrote it from the manuscript's equations, because its code was not available.",
        "We add a cross-entropy to the loss. The manuscript's algorithm listing omits it, and "
        "would then never use a label.",
        "`sfa` is the weight of L_sfa. The manuscript finds that (sfa, fkd) = (0.25, 0.5) is best, "
        "but names (0.5, 0.25) as its default. We use the first pair.",
        "A node's embedding is its last hidden layer, after the ReLU and before dropout.",
        "The low-rank view gets self-loops and symmetric normalisation, in which every degree is "
        "at least 1. The transport cost uses an entropy weight of 0.1 and a sample of 512 nodes, "
        "which are our choices.",
        "In the low-rank view, an embedding counts as zero if it is shorter than a thousandth of "
        "the mean length.",
        "A node's breadth of influence is a sum over the training nodes, as in the manuscript's "
        "equation, although its text says all nodes. It is divided by its maximum on the client.",
        "On a client with over 5,000 nodes, the depth of influence counts only walks of at most "
        "two steps. At the default `restart`, the error is below 0.0034.",
        "If eigenvalues tie at the rank where the view is cut off, several views are equally good. "
        "We then prefer a positive eigenvalue, and the seed chooses among the eigenvectors of a "
        "repeated one.",
        "On a client with over 1,024 nodes, the view comes from an iterative solver, which breaks "
        "such ties in its own way. On a very fragmented client, it can miss copies of a repeated "
        "eigenvalue.",
        "Prototypes are computed after local training. The algorithm listing computes them before.",
        "A class's anchor is the mean of the more cohesive half of its prototypes, weighted by "
        "their numbers of nodes. The manuscript says neither how many prototypes to keep nor how "
        "to weight them.",
    )
    client = AuraClient
    server = AuraServer

    sfa: float = param(
        0.25, search=(0.1, 0.25, 0.5, 1.0, 2.0), minimum=0, doc="weight of L_sfa (alpha)"
    )
    fkd: float = param(
        0.5, search=(0.1, 0.25, 0.5, 1.0, 2.0), minimum=0, doc="weight of L_fkd (beta)"
    )
    rank: int = param(10, search=(5, 10, 20), minimum=1, doc="rank of the view (m)")
    restart: float = param(
        0.85, minimum=0.01, maximum=1, doc="restart probability of the influence walk (a)"
    )
    depth: float = param(1.0, minimum=0, doc="weight of depth beside breadth (b)")
    tau: float = param(1.0, search=(0.1, 0.5, 1.0), above=0, doc="temperature over the anchors")
    embedding: Literal["hidden", "logits"] = param(
        "hidden", doc="with logits, both terms reach all the weights"
    )
    entropy: float = param(0.1, above=0, doc="entropy weight of the transport (epsilon)")
    sample: int = param(
        512,
        minimum=1,
        maximum=4096,
        doc="most nodes aligned in a step; 4096 is all on most clients",
    )
    share: float = param(1.0, minimum=0.001, maximum=1, doc="share of senders drawn for an anchor")

    def needs(self) -> set[Ability]:
        return {Ability.OPERATOR} if self.sfa else set()
