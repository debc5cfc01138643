"""All that a worker needs for one run."""

from dataclasses import dataclass, replace

from ..data.corruption import corrupted
from ..data.graph_data import Collection
from ..data.partitioner import owners
from ..data.scenario import Scenario
from ..federation.method import Method, Oracle
from ..plugins.resolved import ResolvedPlugin
from ..results.record import Record, Row
from ..seeds import stream
from .settings import Settings


@dataclass(frozen=True, eq=False)
class Job:
    row: Row
    """Still without any result."""
    method: ResolvedPlugin[Method]
    settings: Settings
    scenario: Scenario
    save: bool = False
    device: str = "cpu"
    diagnostics: bool = False

    @property
    def attackers(self) -> tuple[int, ...]:
        """Return the malicious clients. The one holder of the uncut graph is never among them."""
        is_uncut = Oracle.UNCUT_GRAPH in self.method.plugin.oracles()
        return self.scenario.attackers if self.settings.attack and not is_uncut else ()

    def corrupted_scenario(self) -> Scenario:
        """Drawn where the job runs, so that a grid does not hold a graph for every seed."""
        scenario, corruption = self.scenario, self.settings.corrupt
        if corruption is None:
            return scenario
        graph, beneath = scenario.node_graph, scenario.graph.beneath
        owner, rng = owners(scenario.node_parts, graph.size), stream(self.row.seed, "corruption")
        piece = beneath.graph_of if isinstance(beneath, Collection) else None
        return replace(scenario, corrupted=corrupted(graph, corruption.plugin, owner, rng, piece))

    def failure(self, error: str, trace: str | None = None) -> Record:
        return Record(row=replace(self.row, error=error), traceback=trace)
