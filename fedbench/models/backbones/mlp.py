import torch
from torch import Tensor, nn

from ..graph import Graph
from ..kernels.sparse import SparseMatrix
from ..model import Backbone, Model
from .stack import Stack, glorot


class MLP(Backbone):
    """Ignores the edges, and so shows what they are worth."""

    def build(self, features: int, outputs: int) -> Model:
        return Stack(self, features, outputs, Linear)


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = glorot(inputs, outputs), nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor | SparseMatrix, graph: Graph) -> Tensor:
        return x @ self.weight + self.bias
