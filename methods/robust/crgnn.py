import torch
from torch import Tensor, nn
from torch.nn.functional import threshold

from fedbench import Client, Graph, Method, Model, ModelFactory, Output, param

from .._shared.augment import random_view
from .._shared.contrast import LOWEST_TAU, contrasted, kernel_totals, projection_head
from .._shared.embeddings import cosines, unit
from .._shared.losses import mean, node_losses
from .._shared.pairs import Pairs


class CRModel(Model):
    def __init__(self, backbone: ModelFactory) -> None:
        super().__init__()
        self.encoder = backbone(outputs=backbone.hidden)
        self.projection = projection_head(backbone.hidden)
        self.classifier = nn.Linear(backbone.hidden, backbone.classes)

    def forward(self, graph: Graph) -> Output:
        h = self.encoder(graph).logits
        return Output(self.classifier(h), h)


def neighbour_contrast(links: Pairs, u: Tensor, v: Tensor, tau: float, count: int) -> Tensor:
    """L_con of the first `count` nodes: positives are the other view, and the neighbours' both."""
    degree = links.sum_by_target(torch.ones(len(links)))
    sums = [
        links.sum_by_target(links.dots(a / tau, a).exp() + links.dots(a / tau, b).exp())
        for a, b in ((u, v), (v, u))
    ]
    positives = (((u * v).sum(dim=1) / tau).exp() + torch.stack(sums)) / (2 * degree + 1)
    return (kernel_totals(u[:count], v[:count], tau) / positives[:, :count]).log().mean()


def neighbourhood(edges: Tensor, anchors: Tensor, size: int) -> tuple[Tensor, Pairs]:
    """The anchors and then their other neighbours, with the links into the anchors among those."""
    edges = edges[:, torch.isin(edges[1], anchors)]
    nodes = torch.cat([anchors, edges[0][~torch.isin(edges[0], anchors)].unique()])
    places = torch.zeros(size, dtype=torch.int64).index_put_((nodes,), torch.arange(len(nodes)))
    return nodes, Pairs.of(places[edges], len(nodes))


def consistency(u: Tensor, v: Tensor, p1: Tensor, p2: Tensor, least: float) -> Tensor:
    """L_cs: projections should be as alike as predictions are, where those are clearly alike."""
    alike = threshold(cosines(p1.detach(), p2.detach()), least, 0, inplace=True)
    # The mean of (u v^T - alike)^2, multiplied out so that u v^T is never formed.
    squares = ((u.T @ u) * (v.T @ v)).sum() + alike.flatten() @ alike.flatten()
    return (squares - 2 * (u * (alike @ v)).sum()) / alike.numel()


class CRClient(Client):
    method: "CRGNN"
    model: CRModel

    def setup(self) -> None:
        self.links = Pairs.of(self.graph.edges, self.graph.size)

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

        anchors = nodes = contrasted(size, self.rng)
        count, links = len(anchors), self.links
        if count < size:
            nodes, links = neighbourhood(self.graph.edges, anchors, size)
        rows = (out.hidden.index_select(0, nodes) for out in (first, second))
        u, v = (unit(self.model.projection(h)) for h in rows)
        p1, p2 = (out.logits.detach()[anchors].softmax(dim=1) for out in (first, second))
        contrast = neighbour_contrast(links, u, v, method.tau, count)
        across = consistency(u[:count], v[:count], p1, p2, method.alike)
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
        "No code by the authors was found. The three parts are those of the abstract, but their "
        "formulas are unverified, the consistency term most of all. The defaults are NoisyGL's.",
        "A centralised method, used here under FedAvg. It is not CGNN, and does not relabel.",
        "On a client of over 512 nodes, both pair terms use 256 random nodes in each step.",
    )
    client = CRClient

    contrast: float = param(
        0.2, search=(0.1, 0.2, 0.5, 1.0), minimum=0, doc="weight of L_con (alpha)"
    )
    consistency: float = param(0.2, search=(0.0, 0.2), minimum=0, doc="weight of L_cs (beta)")
    drop_edges: float = param(0.3, search=(0.1, 0.3), minimum=0, maximum=1, doc="in each view")
    drop_features: float = param(0.3, search=(0.1, 0.3), minimum=0, maximum=1, doc="in each view")
    tau: float = param(0.5, minimum=LOWEST_TAU, doc="temperature of the contrast")
    alike: float = param(0.8, minimum=0, maximum=1, doc="cosine above which predictions count")

    def build(self, backbone: ModelFactory) -> Model:
        return CRModel(backbone)
