"""The base class of attacks."""

from dataclasses import dataclass

from torch import Tensor

from ..models.graph import Graph
from ..plugins.params import param
from ..plugins.plugin import Kind, Plugin
from ..seeds import Rng
from .holding import Labels


@dataclass(frozen=True)
class Updates:
    """What the liars know. An update is an upload less its download, flattened into a row."""

    own: Tensor
    """Those that the liars who now reply would send if they were honest."""
    honest: Tensor
    """The honest clients' of the same call, or else their latest. Before any, `own`."""
    clients: int
    liars: int
    """Like `clients`, counted over all that train."""


class Attack(Plugin):
    """What lying clients do. They may change their data once, and every update that they send."""

    plugin_kind = Kind.ATTACKS
    bare_parameter = "share"
    share: float = param(minimum=0, below=1, doc="of the clients that lie")

    def forge(self, updates: Updates, rng: Rng) -> Tensor:
        """What is sent in place of `updates.own`: a row for each liar, or one for all."""
        return updates.own

    def poison(self, graph: Graph, labels: Labels, rng: Rng) -> tuple[Graph, Labels]:
        """What a liar trains on. `rng` starts alike for all liars, and for `trigger`."""
        return graph, labels

    def target(self) -> int | None:
        """The class that a backdoor aims at, if the attack has one."""
        return None

    def trigger(self, graph: Graph, rows: Tensor, rng: Rng) -> Graph:
        """The graph with the backdoor's mark on some rows."""
        raise NotImplementedError

    def is_clean(self) -> bool:
        return not self.share
