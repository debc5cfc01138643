from copy import deepcopy

import torch
from torch import Tensor

from fedbench import BatchedClient, Method, Output, Weights, param

from .._shared.augment import random_nodes, random_view
from .._shared.embeddings import cosines
from .._shared.pairs import Pairs

MOST_NODES = 4096


def semantic_contrast(h: Tensor, teacher: Tensor, y: Tensor, tau: float) -> Tensor:
    """L_sem: each node should be near the teacher's embeddings of its own class."""
    log_shares, same = (cosines(h, teacher) / tau).log_softmax(dim=1), y[:, None] == y
    return -((log_shares * same).sum(dim=1) / same.sum(dim=1)).mean()


def structure_divergence(links: Pairs, z: Tensor, teacher: Tensor, omega: float) -> Tensor:
    """L_str: the mean KL(teacher || student) between a node's softmaxes over its neighbours."""
    ours, theirs = (links.log_softmax_by_target(links.dots(t, t) / omega) for t in (z, teacher))
    linked_nodes = len(links.target.unique_consecutive())
    return (theirs.exp() * (theirs - ours)).sum() / max(1, linked_nodes)


class FGSSLClient(BatchedClient):
    method: "FGSSL"

    def setup(self) -> None:
        self.teacher = deepcopy(self.model).eval()
        self.links = Pairs.of(self.graph.edges, self.graph.size)

    def receive(self, weights: Weights) -> None:
        super().receive(weights)
        weights.load_into(self.teacher)

    def extra_loss(self, out: Output) -> Tensor | float:
        method = self.method
        if not (method.semantic or method.structure):
            return 0
        with torch.no_grad():
            weak = self.teacher(
                random_view(self.graph, self.rng, method.weak_edges, method.weak_features)
            )
        strong = self.model(
            random_view(self.graph, self.rng, method.strong_edges, method.strong_features)
        )
        chosen = random_nodes(len(self.labels), MOST_NODES, self.rng)
        nodes, y = self.labels.nodes[chosen], self.labels.y[chosen]
        semantic = semantic_contrast(strong.hidden[nodes], weak.hidden[nodes], y, method.tau)
        structure = structure_divergence(self.links, strong.logits, weak.logits, method.omega)
        self.log(semantic=semantic, structure=structure)
        return method.semantic * semantic + method.structure * structure


class FGSSL(Method):
    """The global model, on a weak view of the graph, guides the local one on a strong view.

    One term pulls each training node towards the global model's embeddings of its class. The other
    matches the two models' softmax of similarities over each node's neighbours.

    The loss is CE + semantic * L_sem + structure * L_str. L_sem is the mean of -ln
    softmax_j(cos(h_i, g_j) / tau) over the j of i's class. L_str is KL(global || local) between the
    softmaxes of z_i . z_j / omega over i's neighbours j.
    """

    citation = (
        "Huang, Wan, Ye and Du. Federated Graph Semantic and Structural Learning. IJCAI 2023."
    )
    marks = ("reconstruction",)
    departures = (
        "Neither the authors' code nor OpenFGL trains with both terms, so we rebuilt the loss from "
        "the paper's description. We could not verify the exact form of the structure term, the "
        "two terms' weights, or omega.",
        "The denominator of the contrastive loss sums over all training nodes, as in both of those "
        "codes. If a client has over 4,096 of them, each step draws 4,096.",
        "Positive pairs are chosen by their observed labels, so label noise affects this term as "
        "well as the cross-entropy.",
        "The sum of both terms can be too steep for SGD at the rate of the protocol standard. It "
        "relies on that protocol's limit on gradients, and with --clip 0 it can diverge.",
    )
    client = FGSSLClient

    semantic: float = param(1.0, search=(0.1, 1.0), minimum=0, doc="weight of L_sem (lambda_c)")
    structure: float = param(1.0, search=(0.1, 1.0), minimum=0, doc="weight of L_str (lambda_d)")
    tau: float = param(0.1, search=(0.1, 0.5), above=0, doc="temperature of L_sem")
    omega: float = param(5.0, above=0, doc="temperature of L_str")
    weak_edges: float = param(0.3, minimum=0, maximum=1, doc="share dropped for the teacher")
    weak_features: float = param(0.3, minimum=0, maximum=1, doc="share zeroed for the teacher")
    strong_edges: float = param(0.8, minimum=0, maximum=1, doc="share dropped for the student")
    strong_features: float = param(0.5, minimum=0, maximum=1, doc="share zeroed for the student")
