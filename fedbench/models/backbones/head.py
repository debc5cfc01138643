"""A linear head on top of any backbone."""

from collections.abc import Sequence

from torch import nn

from ..graph import Graph
from ..kernels.dropout import dropout
from ..model import Model, Output


class Headed(Model):
    """The body's output becomes the last hidden layer."""

    def __init__(self, body: Model, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.body, self.head = body, nn.Linear(width, outputs)
        self.dropout = dropout

    def forward(self, graph: Graph) -> Output:
        return self._finish(self.body(graph))

    def views(self, graphs: Sequence[Graph]) -> list[Output]:
        return [self._finish(out) for out in self.body.views(graphs)]

    def _finish(self, out: Output) -> Output:
        hidden = out.logits.relu()
        return Output(self.head(dropout(hidden, self.dropout, self.training)), hidden, out.logits)
