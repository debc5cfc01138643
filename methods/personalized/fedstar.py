import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot
from torch.utils.weak import WeakTensorKeyDictionary

from fedbench import ALL_TASKS, Graph, Model, ModelFactory, Output, SparseMatrix, dropout, param

from .._shared.private import PartClient, PartlyPrivate, PartServer
from .._shared.walks import BLOCK, return_chances

STEPS, DEGREES = 16, 16
_BY_EDGES = WeakTensorKeyDictionary()


def structure_of(graph: Graph) -> Tensor:
    """Each node's chances of return after 1 to 16 steps, and an indicator of its degree."""
    if graph.edges not in _BY_EDGES:
        source, target = graph.edges
        degrees = torch.bincount(target, minlength=graph.size)
        values = (degrees[source] * degrees[target]).rsqrt()
        walk = SparseMatrix.from_entries(target, source, values, (graph.size,) * 2)
        chances = return_chances(graph.with_operator(walk), STEPS, most=BLOCK)
        indicators = one_hot(degrees.clamp(1, DEGREES) - 1, DEGREES)
        _BY_EDGES[graph.edges] = torch.cat([chances, indicators], dim=1)
    found: Tensor = _BY_EDGES[graph.edges]
    return found


class TwoChannels(Model):
    """A GCN on the structure alone, and a GIN on the features that reads it at every layer."""

    def __init__(self, backbone: ModelFactory) -> None:
        super().__init__()
        width, layers, self.dropout = backbone.hidden, backbone.backbone.layers, backbone.dropout
        self.structure = nn.ModuleList(
            nn.Linear(n, width) for n in [STEPS + DEGREES] + [width] * layers
        )
        self.features = nn.Linear(backbone.features, width)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(layers)
        )
        self.join = nn.Linear(2 * width, width)

    def forward(self, graph: Graph) -> Output:
        embed, *convolutions = self.structure
        s, h = embed(structure_of(graph)), graph.x @ self.features.weight.T + self.features.bias
        for layer, convolve in zip(self.layers, convolutions, strict=True):
            both = torch.cat([h, s], dim=1)
            h = dropout(layer(both + graph.links @ both).relu(), self.dropout, self.training)
            s = (graph.propagation @ convolve(s)).tanh()
        return Output(self.join(torch.cat([h, s], dim=1)), h)


class FedStar(PartlyPrivate):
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
        "The network is the paper's, so of the table's backbone it takes only the width, depth and "
        "dropout. Rows are read out as for every method, where the authors sum and add a layer.",
        "It uses Adam under every protocol, as the authors do, but at a higher rate, for fewer "
        "steps.",
        "In a graph of over 512 nodes, the chances of return are estimated from 512 walks.",
    )
    client = PartClient
    server = PartServer

    optimizer: str | None = param("adam:lr=0.003", doc="the clients'; none takes the table's")
    sharing: bool = param(True, doc="false keeps the structure channel private too")

    def build(self, backbone: ModelFactory) -> Model:
        return backbone.headed(TwoChannels(backbone))

    def is_shared(self, name: str) -> bool:
        return self.sharing and name.startswith("body.structure.")
