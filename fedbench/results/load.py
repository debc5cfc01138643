"""What `fedbench.run` returns, and the same from a folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..specs.errors import InputError
from .record import Record
from .saved import Saved
from .store import Store


@dataclass(frozen=True, repr=False)
class Results:
    """Every list has one entry per run, in the order of results.csv."""

    records: Sequence[Record]
    leaderboard: str
    """These runs' tables, in Markdown."""
    _store: Store | None = None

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

    @cached_property
    def saved(self) -> list[Saved | None]:
        """Weights and predictions, where a run kept them. Files are read on first use."""
        return [self._store.saved(r.row) if self._store else r.saved for r in self.records]

    def __repr__(self) -> str:
        return f"Results({len(self.records)} runs)"


def load(folder: str | Path) -> Results:
    """All current runs of a results folder. This imports no torch and unpickles nothing."""
    store = Store(Path(folder).expanduser())
    rows, _ = store.rows()
    if not rows:
        raise InputError(f"{folder} holds no runs. Name a folder that `fedbench run` wrote.")
    board = store.folder / "leaderboard.md"
    text = board.read_text(encoding="utf-8") if board.is_file() else ""
    return Results([store.record(row) for row in rows], text, store)
