"""Which runs of a request need no training."""

import logging
from collections.abc import Sequence
from itertools import compress
from operator import not_

from ..errors import InputError
from ..planning.runs import Run
from ..planning.suites import Suite
from ..results.record import Row
from ..results.store import Store
from ..results.suite_file import SuiteFile

DIAGNOSED = "client_loss"

logger = logging.getLogger("fedbench")


class Reuse:
    """Looks in the output folder, and then in the board whose suite is being run."""

    def __init__(
        self,
        runs: Sequence[Run],
        store: Store | None,
        suite: Suite,
        save: bool,
        is_forced: bool,
        diagnostics: bool = False,
    ) -> None:
        self._store, self._board = store, None
        is_rival = [not suite.trains_rivals and run.method.item not in suite.yours for run in runs]
        rivals, asked = list(compress(runs, is_rival)), list(compress(runs, map(not_, is_rival)))
        reusable = [] if is_forced else asked
        self.own = stored(store, rivals) | _by_this_code(
            stored(store, reusable, save, diagnostics), reusable
        )
        self.borrowed = dict[str, Row]()
        if suite.path and suite.path.name == "suite.toml" and not is_in(suite, store):
            self._board = Store(suite.path.parent)
            wanted = rivals if save or is_forced or diagnostics else runs
            found = stored(self._board, [run for run in wanted if run.key not in self.own])
            self.borrowed = _by_this_code(found, [r for r in runs if r.method.item in suite.yours])
        self.rows = self.own | self.borrowed
        self.missing = [run for run in asked if run.key not in self.rows]
        if absent := sum(run.key not in self.rows for run in rivals):
            logger.warning(
                "%d runs of the board's own methods are not stored for this machine and budget, "
                "and are left out. Add --rivals to train them.",
                absent,
            )
        for source, rows in ((store, self.own), (self._board, self.borrowed)):
            if source and rows:
                logger.info("%d of %d runs are already in %s.", len(rows), len(runs), source.folder)
        if older := _made_by_other_code(self.rows, runs):
            logger.warning(
                "%d published rows of %s came from other code, and stand as they are. "
                "`fedbench check` tests them, and --force trains them again.",
                len(older),
                ", ".join(sorted({run.method.item for run in older})),
            )

    def settle(self) -> None:
        """Make the reused rows current ones of the output folder."""
        if (store := self._store) is None:
            return
        # After an edit is undone, the earlier version's runs are the current ones again.
        current = {(row.key, row.fingerprint) for row in store.rows().current}
        for row in self.own.values():
            if (row.key, row.fingerprint) not in current:
                store.save(store.record(row))
        for row in self.borrowed.values():
            if self._board and self._board.has_record(row):
                store.save(self._board.record(row))
            else:
                store.adopt(row)
        if board := self._board:
            bare = [row for row in self.borrowed.values() if not board.has_record(row)]
            store.keep_curves(map(board.record, bare))


def is_in(suite: Suite, store: Store | None) -> bool:
    """Return whether the suite is the folder's own suite.toml."""
    path = suite.path
    return bool(path and store and path.resolve() == (store.folder / "suite.toml").resolve())


def stored(
    store: Store | None, runs: Sequence[Run], save: bool = False, diagnostics: bool = False
) -> dict[str, Row]:
    """Return, by key, the rows that need not be trained again."""
    if store is None:
        return {}
    found = (store.finished(run.key, run.fingerprint) for run in runs)
    return {
        row.key: row
        for row in filter(None, found)
        # A run that diverged at once has no selected round to save.
        if not save or row.round is None or store.has_saved(row)
        if not diagnostics or DIAGNOSED in store.record(row).diagnostics
    }


def _made_by_other_code(rows: dict[str, Row], runs: Sequence[Run]) -> list[Run]:
    """Return the runs whose stored row has another fingerprint than their present code."""
    return [r for r in runs if r.key in rows and rows[r.key].fingerprint != r.fingerprint]


def _by_this_code(rows: dict[str, Row], runs: Sequence[Run]) -> dict[str, Row]:
    """Return the rows, without any that other code made for one of these runs.

    A board's rivals may stand as they were published. A user who asks for a method must get its
    present code, even where results.csv was kept without runs/.
    """
    stale = {run.key for run in _made_by_other_code(rows, runs)}
    return {key: row for key, row in rows.items() if key not in stale}


def refuse_namesakes(runs: Sequence[Run], store: Store) -> None:
    """Refuse a second plug-in file of one name, which would pass for an edit of the first."""
    files = {each.file for run in runs for each in run.choices.values() if each.file}
    for grid in SuiteFile(store.folder).grids if files else ():
        texts = (x for each in grid.values() for x in (each if isinstance(each, list) else [each]))
        for stem in (text.rpartition(".py:")[0] for text in map(str, texts) if ".py:" in text):
            other = store.folder / f"{stem}.py"
            for file in (file for file in files if file.name == other.name and other.is_file()):
                if file.read_bytes() != other.read_bytes():
                    raise InputError(
                        f"{store.folder} holds runs of {other.resolve()}, which {file} would "
                        "replace under the same name. Rename one, or choose another --out."
                    )
