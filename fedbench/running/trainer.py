"""Trains the runs that a store lacks, and stores them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..planning.planner import Planner
from ..planning.runs import Run
from ..results.record import Record, Row
from ..results.store import Store
from .executors.choose import Executor
from .progress import Progress


def stored(store: Store | None, runs: Sequence[Run], save: bool = False) -> dict[str, Row]:
    """By key, the rows that need not be trained again."""
    found = [store.finished(run.key, run.fingerprint) for run in runs] if store else []
    return {
        row.key: row
        for row in filter(None, found)
        # A run that diverged at once has no selected round to save.
        if not save or row.round is None or (store and store.has_saved(row))
    }


def kept(record: Record, store: Store | None) -> Row | Record:
    """Just the row, if the rest can be read back from the store."""
    if store is None:
        return record
    store.save(record)
    return record if record.row.status == "failed" else record.row


@dataclass(frozen=True)
class Trainer:
    planner: Planner
    execute: Executor
    progress: Progress

    def train(
        self, runs: Sequence[Run], store: Store | None, save: bool
    ) -> dict[str, Row | Record]:
        results = {}
        for record in self.execute([self.planner.job(run, save) for run in runs]):
            results[record.row.key] = kept(record, store)
            self.progress.advance(record.row)
        return results
