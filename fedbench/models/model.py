"""What every model offers, and the base class of backbones."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, ClassVar

from torch import Tensor, nn

from ..plugins.params import param
from ..plugins.plugin import Kind, Plugin
from .graph import Graph


@dataclass(frozen=True, eq=False)
class Output:
    logits: Tensor
    hidden: Tensor
    """The last hidden layer, after its activation and before dropout."""
    pre_activation: Tensor | None = None
    """The same layer before its activation, if the model has that."""


class Model(nn.Module):
    """A network from a graph to one row of logits per node, or per row of the graph's task."""

    if TYPE_CHECKING:

        def __call__(self, graph: Graph) -> Output: ...

    def forward(self, graph: Graph) -> Output:
        raise NotImplementedError

    def views(self, graphs: Sequence[Graph]) -> list[Output]:
        """The output on each graph. A model may share work between graphs with the same `x`."""
        return [self(graph) for graph in graphs]


class Ability(Enum):
    """What a method may need of its backbone, beyond running on any plain graph."""

    EDGE_WEIGHTS = "differentiable edge weights"
    OPERATOR = "another propagation operator"
    FOREIGN_SUMS = "sums over absent neighbours"


class Backbone(Plugin):
    """An architecture that all the methods in a table share."""

    plugin_kind = Kind.BACKBONES
    abilities: ClassVar[frozenset[Ability]] = frozenset()
    hidden: int = param(64, minimum=1, doc="width of the hidden layers")
    layers: int = param(2, minimum=2, doc="number of layers, not counting a head")
    dropout: float = param(0.5, minimum=0, below=1, doc="dropout after each hidden layer")
    head: bool = param(False, doc="every layer is a hidden one, and a linear head follows")

    def build(self, features: int, outputs: int) -> Model:
        """A new model without a head, with weights drawn from torch's generator."""
        raise NotImplementedError
