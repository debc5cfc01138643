"""What `fedbench.run` returns, and the same from a folder."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import InputError
from .record import Record, Row
from .saved import Saved
from .store import Store


@dataclass(frozen=True, repr=False)
class Results:
    """Every list has one entry per run, in the order of results.csv."""

    leaderboard: str
    """These runs' tables, in Markdown."""
    _runs: Sequence[Row | Record] = ()
    """A stored run is held by its row alone, so that a large grid takes little memory."""
    _store: Store | None = None
    planned: Sequence[str] = ()
    """After a dry run, what would have run."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The columns of results.csv, ready for `pandas.DataFrame`."""
        return [asdict(row_of(run)) for run in self._runs]

    @property
    def has_failures(self) -> bool:
        return any(row_of(run).status == "failed" for run in self._runs)

    @cached_property
    def records(self) -> list[Record]:
        """Files are read on first use. A row of a published board has nothing but its row."""
        return [record_of(run, self._store) for run in self._runs]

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
        store = self._store
        return [store.saved(r.row) if store else r.saved for r in self.records]

    def __repr__(self) -> str:
        return f"Results({len(self._runs)} runs)"


def row_of(run: Row | Record) -> Row:
    return run.row if isinstance(run, Record) else run


def record_of(run: Row | Record, store: Store | None) -> Record:
    if isinstance(run, Record):
        return run
    return store.record(run) if store else Record(row=run)


def kept(records: Iterable[Record], store: Store | None) -> dict[str, Row | Record]:
    """Stores each as it comes. By key, just its row wherever the rest can be read back."""
    held: dict[str, Row | Record] = {}
    for record in records:
        if store:
            store.save(record)
        held[record.row.key] = record.row if store and record.row.status != "failed" else record
    return held


def load(folder: str | Path) -> Results:
    """All current runs of a results folder. This imports no torch and unpickles nothing."""
    store = Store(Path(folder).expanduser())
    rows, _ = store.rows()
    if not rows:
        raise InputError(f"{folder} holds no runs. Name a folder that `fedbench run` wrote.")
    board = store.folder / "leaderboard.md"
    text = board.read_text(encoding="utf-8") if board.is_file() else ""
    return Results(text, rows, store)
