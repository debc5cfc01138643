"""Groups rows into the columns and cells of a leaderboard."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from ..results.record import Row
from .statistics import Difference, paired, ranks, significant

BASELINE = "fedavg"
ORACLE = "oracle"


@dataclass(frozen=True)
class Cell:
    """One method's runs in one setting."""

    rows: Sequence[Row]

    @property
    def method(self) -> str:
        return self.rows[0].method

    @property
    def marks(self) -> Sequence[str]:
        return self.rows[0].marks

    def by_seed(self, field: str = "score") -> dict[int, float]:
        """Missing values are left out, never taken as 0."""
        values = ((row.seed, getattr(row, field)) for row in self.rows)
        return {seed: value for seed, value in values if value is not None}

    def mean(self, field: str = "score") -> float | None:
        values = self.by_seed(field).values()
        return fmean(values) if values else None


@dataclass(frozen=True)
class Column:
    """All methods in one setting."""

    cells: Sequence[Cell]

    @property
    def example(self) -> Row:
        """A row from which to read what all of them share."""
        return self.cells[0].rows[0]

    @property
    def hidden_classes(self) -> bool:
        return any(row.hidden_classes for cell in self.cells for row in cell.rows)

    @cached_property
    def differences(self) -> dict[str, Difference]:
        scores = {cell.method: cell.by_seed() for cell in self.cells}
        baseline = scores.pop(BASELINE, {})
        found = {method: paired(each, baseline) for method, each in scores.items()}
        return {method: difference for method, difference in found.items() if difference}

    @cached_property
    def significant(self) -> set[str]:
        return significant(self.differences)

    @cached_property
    def ranks(self) -> dict[str, float]:
        if self.hidden_classes:
            return {}
        means = {cell.method: cell.mean() for cell in self.cells if ORACLE not in cell.marks}
        return ranks({method: mean for method, mean in means.items() if mean is not None})

    @property
    def majority_score(self) -> float | None:
        return Cell([row for cell in self.cells for row in cell.rows]).mean("majority_score")


def columns(rows: Iterable[Row]) -> list[Column]:
    grouped: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        grouped[row.setting][row.method].append(row)
    return [Column(sorted(map(Cell, each.values()), key=_best_first)) for each in grouped.values()]


def _best_first(cell: Cell) -> tuple[bool, bool, float, str]:
    return ORACLE in cell.marks, cell.mean() is None, -(cell.mean() or 0), cell.method
