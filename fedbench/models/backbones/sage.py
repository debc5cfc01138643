import torch
from torch import Tensor, nn

from ..graph import Graph
from ..kernels.sparse import SparseMatrix
from ..model import Ability, Backbone, Model
from .stack import Stack, glorot


class Sage(Backbone):
    """GraphSAGE: a node's own features beside the mean of all its neighbours', without sampling."""

    citation = (
        "Hamilton, Ying and Leskovec. Inductive Representation Learning on Large Graphs. "
        "NeurIPS 2017."
    )
    abilities = frozenset({Ability.EDGE_WEIGHTS})

    def build(self, features: int, outputs: int) -> Model:
        return Stack(self, features, outputs, SageLayer)


class SageLayer(nn.Module):
    """PyG's SAGEConv, except that it projects before it averages, so features stay sparse."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own, self.neighbours = glorot(inputs, outputs), glorot(inputs, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor | SparseMatrix, graph: Graph) -> Tensor:
        links = graph.links
        degrees = links.values.new_zeros(graph.size).index_add(0, links.pattern.rows, links.values)
        mean = links @ (x @ self.neighbours) / degrees.masked_fill(degrees == 0, 1)[:, None]
        return x @ self.own + mean + self.bias
