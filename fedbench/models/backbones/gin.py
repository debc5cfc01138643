from torch import Tensor, nn
from torch.nn.functional import batch_norm

from ..graph import Graph
from ..kernels.sparse import SparseMatrix
from ..model import Ability, Backbone, Model
from .stack import Stack, glorot


class GIN(Backbone):
    """GIN-0: the sum over a node and its neighbours, then linear, batch norm, ReLU and linear."""

    citation = "Xu, Hu, Leskovec and Jegelka. How Powerful are Graph Neural Networks? ICLR 2019."
    abilities = frozenset({Ability.EDGE_WEIGHTS})

    def build(self, features: int, outputs: int) -> Model:
        return Stack(self, features, outputs, lambda i, o: GINLayer(i, self.hidden, o))


class GINLayer(nn.Module):
    """PyG's GINConv, except that it projects before it sums, so features stay sparse."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.weight = glorot(inputs, hidden)
        self.norm, self.output = nn.BatchNorm1d(hidden), nn.Linear(hidden, outputs)

    def forward(self, x: Tensor | SparseMatrix, graph: Graph) -> Tensor:
        projected, norm = x @ self.weight, self.norm
        statistics = norm.running_mean, norm.running_var
        is_batch = self.training and graph.size > 1  # a single node has no variance
        z = batch_norm(
            projected + graph.links @ projected, *statistics, norm.weight, norm.bias, is_batch
        )
        result: Tensor = self.output(z.relu())
        return result
