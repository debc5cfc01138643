"""Which of a row's scores a report shows, and how it names and orders methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ..results.description import Heading
from ..results.record import Row

ORACLE, TUNED = "oracle", "tuned"
METRICS = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "auroc": "AUROC",
    "average_precision": "average precision",
}
RULES = {
    "val": "the round that is best on the observed validation labels",
    "clean_val": "the round that is best on clean validation labels",
    "last": "the last round",
}


@dataclass(frozen=True, kw_only=True)
class View:
    select: str = "val"
    metric: str | None = None
    """None: each setting's own."""
    validation: bool = False
    """Scores on the observed validation labels, in place of test scores."""
    baseline: str = "fedavg"
    title: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    order: Sequence[str] = ()

    @classmethod
    def of(cls, heading: Heading, **choices: Any) -> Self:
        return cls(title=heading.title, labels=heading.labels, order=heading.order, **choices)

    def score(self, row: Row, select: str | None = None) -> float | None:
        name = "score" if self.metric in (None, row.metric) else str(self.metric)
        if self.validation:
            name = f"val_{name}"
        elif (select or self.select) != "val":
            name = f"{name}_{select or self.select}"
        value: float | None = getattr(row, name, None)
        return value

    def label(self, method: str) -> str:
        return self.labels.get(method, method)

    def position(self, method: str) -> int:
        """Methods that the suite does not order come after those that it does."""
        return self.order.index(method) if method in self.order else len(self.order)

    def quantity(self, row: Row) -> str:
        nodes = "Validation" if self.validation else "Test"
        return f"{nodes} {METRICS.get(self.metric or row.metric, row.metric)}"
