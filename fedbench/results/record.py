"""What is kept of a run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

FORMAT = 1
"""The version of a results folder's files."""


@dataclass(frozen=True, kw_only=True)
class Row:
    """One line of results.csv. Scores are percentages on test nodes, unless named `val_`."""

    dataset: str
    protocol: str
    clients: int
    noise: str
    method: str
    seed: int
    status: Literal["ok", "diverged", "failed"]
    metric: str
    score: float | None = None
    accuracy: float | None = None
    macro_f1: float | None = None
    round: int | None = None
    score_clean_val: float | None = None
    score_last: float | None = None
    noise_rate: float | None = None
    bytes_up: int | None = None
    bytes_down: int | None = None
    seconds: float | None = None
    accuracy_clean_val: float | None = None
    accuracy_last: float | None = None
    macro_f1_clean_val: float | None = None
    macro_f1_last: float | None = None
    val_score: float | None = None
    val_score_clean: float | None = None
    worst_client: float | None = None
    client_spread: float | None = None
    majority_score: float | None = None
    client_flag_precision: float | None = None
    client_flag_recall: float | None = None
    node_flag_precision: float | None = None
    node_flag_recall: float | None = None
    scored_model: Literal["global", "personal"] | None = None
    marks: Sequence[str]
    hidden_classes: bool
    error: str | None = None
    settings: dict[str, Any]
    """What the rows of one table share: budget, partition, split and backbone."""
    parameters: dict[str, Any]
    """Every value of the method, the data set and the noise, defaults included."""
    format: int = FORMAT
    key: str
    fingerprint: str
    data_hash: str
    partition_hash: str
    noise_hash: str

    @property
    def setting(self) -> str:
        """Equal for exactly those rows that may be compared."""
        shared = (self.dataset, self.data_hash, self.protocol, self.clients, self.noise)
        return repr(
            [shared, sorted(self.settings.items()), sorted(self.parameters["noise"].items())]
        )


@dataclass(frozen=True, kw_only=True)
class Record:
    """One JSON file: a row, and all that is too large for a table."""

    row: Row
    curves: dict[str, list[float | None]] = field(default_factory=dict)
    clients: dict[str, list[Any]] = field(default_factory=dict)
    confusion: list[list[int]] = field(default_factory=list)
    diagnostics: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    traceback: str | None = None


@dataclass(frozen=True, repr=False)
class Results:
    """The runs of a grid. Every list has one entry per run, in the same order."""

    records: Sequence[Record]
    leaderboard: str
    """These runs' tables, in Markdown."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The columns of results.csv, ready for `pandas.DataFrame`."""
        return [asdict(record.row) for record in self.records]

    @property
    def curves(self) -> list[dict[str, list[float | None]]]:
        """Scores by round, under names such as `val_accuracy` and `test_macro_f1`."""
        return [record.curves for record in self.records]

    @property
    def diagnostics(self) -> list[dict[str, dict[str, list[Any]]]]:
        """For each name that the method logged, its `round`s and their `value`s."""
        return [record.diagnostics for record in self.records]

    def __repr__(self) -> str:
        return f"Results({len(self.records)} runs)"
