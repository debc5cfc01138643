"""A linear head on top of any backbone."""

from collections.abc import Sequence

from torch import nn

from ..graph import Graph
from ..kernels.dropout import dropout
from ..model import Model, Output


class Headed(Model):
    """The body's output, read into the graph's rows, becomes the last hidden layer."""

    def __init__(self, body: Model, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.body, self.head = body, nn.Linear(width, outputs)
        self.dropout = dropout

    def forward(self, graph: Graph) -> Output:
        return self._finish(self.body(graph), graph)

    def views(self, graphs: Sequence[Graph]) -> list[Output]:
        return list(map(self._finish, self.body.views(graphs), graphs))

    def _finish(self, out: Output, graph: Graph) -> Output:
        is_node = graph.rows is None
        hidden = out.logits.relu() if graph.rows is None else graph.rows.read(out.logits)
        logits = self.head(dropout(hidden, self.dropout, self.training))
        return Output(logits, hidden, out.logits if is_node else None)
