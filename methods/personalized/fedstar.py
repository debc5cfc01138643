from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot
from torch.utils.weak import WeakTensorKeyDictionary

from fedbench import (
    ALL_TASKS,
    Graph,
    Method,
    Model,
    ModelFactory,
    Output,
    SparseMatrix,
    dropout,
    param,
)

from .._shared.walks import BLOCK, return_chances

STEPS, DEGREES = 16, 16
_BY_EDGES = WeakTensorKeyDictionary()


def structure_of(graph: Graph) -> Tensor:
    """Each node's chances of return after 1 to 16 steps, and an indicator of its degree."""
    if graph.edges not in _BY_EDGES:
        source, target = graph.edges
        # In a mini-batch, no edge leads to the outermost nodes.
        degrees = torch.bincount(target, minlength=graph.size).clamp(min=1)
        values = (degrees[source] * degrees[target]).rsqrt()
        walk = SparseMatrix.from_entries(target, source, values, (graph.size,) * 2)
        chances = return_chances(graph.with_operator(walk), STEPS, most=BLOCK)
        indicators = one_hot(degrees.clamp(max=DEGREES) - 1, DEGREES)
        _BY_EDGES[graph.edges] = torch.cat([chances, indicators], dim=1)
    found: Tensor = _BY_EDGES[graph.edges]
    return found


class StructureChannel(nn.Module):
    """A GCN on the structure alone. It gives its state before each layer, and after the last."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.embed = nn.Linear(STEPS + DEGREES, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))

    def forward(self, graph: Graph) -> list[Tensor]:
        states = [self.embed(structure_of(graph))]
        for layer in self.layers:
            states.append(layer(graph.propagation @ states[-1]).tanh())
        return states


class StarGIN(Model):
    """The authors' network: a GIN on the features that reads the structure at every layer."""

    def __init__(self, backbone: ModelFactory) -> None:
        super().__init__()
        width, layers, self.dropout = backbone.hidden, backbone.backbone.layers, backbone.dropout
        self.structure = StructureChannel(width, layers)
        self.features = nn.Linear(backbone.features, width)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(layers)
        )
        self.join = nn.Linear(2 * width, width)

    def forward(self, graph: Graph) -> Output:
        *states, last = self.structure(graph)
        h = graph.x @ self.features.weight.T + self.features.bias
        for layer, s in zip(self.layers, states, strict=True):
            both = torch.cat([h, s], dim=1)
            h = dropout(layer(both + graph.links @ both).relu(), self.dropout, self.training)
        return Output(self.join(torch.cat([h, last], dim=1)), h)


class StarLayer(nn.Module):
    """A layer of `selfgcn` on [h, s]. Its weights for the structure s start at 0."""

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.reader = nn.Parameter(torch.zeros(width, outputs))
        self.own, self.bias = nn.Parameter(torch.zeros(outputs)), nn.Parameter(torch.zeros(outputs))

    def forward(self, h: Tensor | SparseMatrix, s: Tensor, graph: Graph) -> Tensor:
        projected = h @ self.weight + s @ self.reader
        return graph.propagation @ projected + self.own * projected + self.bias


class StarGCN(Model):
    """The same two channels, with the default backbone's layers in place of the GIN."""

    def __init__(self, backbone: ModelFactory) -> None:
        super().__init__()
        width, layers, self.dropout = backbone.hidden, backbone.backbone.layers, backbone.dropout
        widths = [backbone.features, *[width] * (layers - 1), backbone.classes]
        self.structure = StructureChannel(width, layers)
        self.layers = nn.ModuleList(StarLayer(*shape, width) for shape in pairwise(widths))
        self.reader = nn.Parameter(torch.zeros(width, backbone.classes))

    def forward(self, graph: Graph) -> Output:
        first, *later = self.layers
        embedded, *states, last = self.structure(graph)
        z = first(graph.x, embedded, graph)
        for layer, s in zip(later, states, strict=True):
            hidden = z.relu()
            z = layer(dropout(hidden, self.dropout, self.training), s, graph)
        return Output(z + last @ self.reader, hidden)


class FedStar(Method):
    """Clients share only a channel that reads the structure, and keep all that reads features.

    It was made for clients whose graphs come from different fields, and whose features and classes
    have nothing in common. Where they do, it gives up what sharing those would gain.
    """

    tasks = ALL_TASKS
    citation = (
        "Tan, Liu, Long, Jiang, Lu and Zhang. Federated Learning on Non-IID Graphs via Structural "
        "Knowledge Sharing. AAAI 2023."
    )
    departures = (
        "To classify nodes, the feature channel uses the layers of `selfgcn`. The authors' GIN was "
        "made for whole graphs, and on nodes it falls well below `local`. You can restore it with "
        "gin=true.",
        "It has its own network, and takes only the width, depth and dropout from the shared "
        "backbone.",
        "A whole graph's embedding is pooled from its nodes in the same way as for every method. "
        "The authors sum the nodes' embeddings, and add one more layer.",
        "It uses Adam under every protocol, as the authors do, but with a higher learning rate and "
        "fewer steps.",
        "In a graph with over 512 nodes, the probabilities that a random walk returns to its start "
        "are estimated from 512 walks.",
    )

    optimizer: str | None = param(
        "adam:lr=0.03", doc="the clients' optimiser; none follows --optimizer"
    )
    sharing: bool = param(True, doc="false keeps the structure channel private too")
    gin: bool = param(False, doc="the authors' GIN on nodes too, as on links and graphs")

    def build(self, backbone: ModelFactory) -> Model:
        if self.gin or backbone.task != "node":
            return backbone.headed(StarGIN(backbone))
        return StarGCN(backbone)

    def is_shared(self, name: str) -> bool:
        return self.sharing and "structure" in name.split(".")
