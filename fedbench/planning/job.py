"""All that a worker needs for one run."""

from dataclasses import dataclass, replace

from ..data.scenario import Scenario
from ..federation.method import Method
from ..plugins.choice import Choice
from ..results.record import Record, Row
from .settings import Settings


@dataclass(frozen=True, eq=False)
class Job:
    row: Row
    """Still without any result."""
    method: Choice[Method]
    settings: Settings
    scenario: Scenario
    save: bool = False
    device: str = "cpu"

    def failure(self, error: str, trace: str | None = None) -> Record:
        return Record(row=replace(self.row, error=error), traceback=trace)
