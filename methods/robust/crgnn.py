import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, threshold

from fedbench import Client, Graph, Method, Model, ModelFactory, Output, param

from .._shared.augment import random_nodes, random_view
from .._shared.embeddings import cosines, projection_head, unit
from .._shared.losses import mean, node_losses

LOWEST_TAU = 0.1
"""Down to here, the kernel of unit vectors is safely within float32 without a log-sum-exp."""


class CRModel(Model):
    def __init__(self, backbone: ModelFactory) -> None:
        super().__init__()
        self.encoder = backbone(outputs=backbone.hidden)
        self.projection = projection_head(backbone.hidden)
        self.classifier = nn.Linear(backbone.hidden, backbone.classes)

    def forward(self, graph: Graph) -> Output:
        h = self.encoder(graph).logits
        return Output(self.classifier(h), h)


def neighbour_contrast(edges: Tensor, rows: Tensor, tau: float, count: int) -> Tensor:
    """L_con of the first `count` nodes: positives are the other view, and the neighbours' both.

    Node i has the rows 2i and 2i + 1, one for each view.
    """
    near = torch.eye(count, len(rows) // 2, dtype=rows.dtype)
    near[edges[1], edges[0]] = 1
    positive = near.repeat_interleave(2, dim=1).repeat_interleave(2, dim=0).fill_diagonal_(0)
    logits = (rows[: 2 * count] / tau) @ rows.T
    kernel = logits.fill_diagonal_(-torch.inf).exp_()
    means: Tensor = torch.linalg.vecdot(kernel, positive) / positive.sum(dim=1)
    return (kernel @ (torch.arange(len(rows)) < 2 * count).to(rows.dtype) / means).log().mean()


def neighbourhood(edges: Tensor, anchors: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The anchors and then their other neighbours, with the edges into the anchors among those."""
    ends, first, places = edges.numpy(force=True), anchors.numpy(force=True), np.full(size, -1)
    places[first] = np.arange(len(first))
    ends = ends.compress(places[ends[1]] >= 0, axis=1)
    others = np.flatnonzero((np.bincount(ends[0], minlength=size) > 0) & (places < 0))
    places[others] = len(first) + np.arange(len(others))
    return torch.as_tensor(np.append(first, others)), torch.as_tensor(places[ends])


def consistency(u: Tensor, v: Tensor, p1: Tensor, p2: Tensor, least: float) -> Tensor:
    """L_cs: projections should be as alike as predictions are, where those are clearly alike."""
    alike = threshold(cosines(p1.detach(), p2.detach()), least, 0, inplace=True)
    return mse_loss(u @ v.T, alike)


class CRClient(Client):
    method: "CRGNN"
    model: CRModel

    def objective(self) -> Tensor:
        method, size = self.method, self.graph.size
        rates = method.drop_edges, method.drop_features
        first, second = (
            self.model(random_view(self.graph, self.rng, *rates, both_directions=True))
            for _ in range(2)
        )
        z1, z2 = first.logits[self.labels.nodes], second.logits[self.labels.nodes]
        agreed = z1.argmax(dim=1) == z2.argmax(dim=1)
        losses = (node_losses(z1, self.labels.y) + node_losses(z2, self.labels.y)) / 2
        self.flag(~agreed)

        anchors = random_nodes(size, method.sample, self.rng)
        nodes, edges = neighbourhood(self.graph.edges, anchors, size)
        both = torch.stack([out.hidden.index_select(0, nodes) for out in (first, second)], dim=1)
        rows = unit(self.model.projection(both.flatten(0, 1)))
        contrast = neighbour_contrast(edges, rows, method.tau, len(anchors))
        u, v = rows[: 2 * len(anchors)].unflatten(0, (-1, 2)).unbind(dim=1)
        p1, p2 = (out.logits.detach()[anchors].softmax(dim=1) for out in (first, second))
        across = consistency(u, v, p1, p2, method.alike)
        self.log(contrast=contrast, consistency=across, share_agreed=agreed.float().mean())
        return mean(losses[agreed]) + method.contrast * contrast + method.consistency * across


class CRGNN(Method):
    """Contrastive learning with neighbours as positives, and labels only where two views agree.

    The loss is a cross-entropy on the training nodes whose two random views predict the same class,
    plus a neighbour contrast, plus a consistency between projections and predictions. The other
    labels count as flagged.

    With unit projections u and v of the views, L_con is -ln of a node's mean exp(cosine / tau) with
    its positives over its sum with all others. L_cs is the mean of (u_i . v_j - t_ij)^2, where t_ij
    is the cosine of the two predictions, or 0 below `alike`.
    """

    citation = (
        "Li, Li, Li, Qian and Wang. Contrastive Learning of Graphs under Label Noise. Neural "
        "Networks 172, 106113, 2024."
    )
    marks = ("reconstruction",)
    departures = (
        "We found no code by the authors. The loss has the three parts that the paper's abstract "
        "names, but we could not verify their formulas, least of all the consistency term. The "
        "defaults come from NoisyGL.",
        "The paper's method is centralised, and we run it under FedAvg. It is a different method "
        "from CGNN, and does not correct labels.",
        "In each step, the two terms over pairs of nodes are computed for 64 random nodes of a "
        "client, a number that `sample` sets. The contrast also uses their neighbours as "
        "positives.",
    )
    client = CRClient

    contrast: float = param(
        0.2, search=(0.1, 0.2, 0.5, 1.0), minimum=0, doc="weight of L_con (alpha)"
    )
    consistency: float = param(0.2, search=(0.0, 0.2), minimum=0, doc="weight of L_cs (beta)")
    drop_edges: float = param(
        0.3, search=(0.1, 0.3), minimum=0, maximum=1, doc="share of edges dropped in each view"
    )
    drop_features: float = param(
        0.3, search=(0.1, 0.3), minimum=0, maximum=1, doc="share of features dropped in each view"
    )
    tau: float = param(0.5, minimum=LOWEST_TAU, doc="temperature of the contrast")
    alike: float = param(0.8, minimum=0, maximum=1, doc="cosine above which predictions count")
    sample: int = param(64, minimum=1, maximum=4096, doc="most nodes in the pair terms of a step")

    def build(self, backbone: ModelFactory) -> Model:
        return CRModel(backbone)
