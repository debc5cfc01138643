import math
import warnings

from torch import Tensor, nn

from ...errors import InputError
from ...plugins.params import param
from ..graph import Graph
from ..kernels.sparse import SparseMatrix
from ..model import Backbone, Model
from .stack import Stack, glorot


class GAT(Backbone):
    """Attention over a node and its neighbours, with PyG's GATConv."""

    citation = (
        "Veličković, Cucurull, Casanova, Romero, Liò and Bengio. Graph Attention Networks. "
        "ICLR 2018."
    )
    departures = ("ReLU and no dropout on inputs or attention, as in the other backbones.",)

    heads: int = param(8, minimum=1, doc="in each layer of the hidden width, which they share")

    def check(self) -> None:
        if self.hidden % self.heads:
            heads = math.gcd(self.hidden, self.heads)
            raise InputError(
                f"{self.heads} heads cannot share a width of {self.hidden}. Try heads={heads}."
            )

    def build(self, features: int, outputs: int) -> Model:
        def layer(inputs: int, width: int) -> nn.Module:
            return GATLayer(inputs, width, self.heads if width == self.hidden else 1)

        return Stack(self, features, outputs, layer)


class GATLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        with warnings.catch_warnings(action="ignore"):
            from torch_geometric.nn import GATConv  # takes seconds, so `list` does without

        self.weight = glorot(inputs, outputs)
        self.attention = GATConv(1, outputs // heads, heads)
        self.attention.lin = nn.Identity()  # the projection is ours, which takes sparse features

    def forward(self, x: Tensor | SparseMatrix, graph: Graph) -> Tensor:
        result: Tensor = self.attention(x @ self.weight, graph.edges)
        return result
