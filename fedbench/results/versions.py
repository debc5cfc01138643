"""Which of a folder's rows belong together, so that a table never mixes versions of code.

An edit of the user's supersedes rows. Another version of fedbench, or of the graph, only makes
them stand apart.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version

from ..plugins.fingerprint import ENGINE, installation_digest
from ..plugins.registry import DISTRIBUTION
from .record import Row


@cache
def own_versions() -> dict[str, str]:
    number = version(DISTRIBUTION)
    return {DISTRIBUTION: number, "engine": str(ENGINE), "source": installation_digest()}


@dataclass(frozen=True, eq=False)
class Entry:
    row: Row
    written: int | None
    """When its record was written; None for a row that only results.csv holds."""
    stood_apart: bool = False
    """In results.csv."""

    @property
    def is_published(self) -> bool:
        """Whether it stands on its key alone. A user's own file gets no such trust."""
        row = self.row
        if self.written is not None or self.stood_apart:
            return False
        items = [row.method, row.dataset, row.noise, *map(str, row.settings.values())]
        is_same_engine = (row.versions or {}).get("engine", str(ENGINE)) == str(ENGINE)
        return is_same_engine and not any(".py:" in item for item in items)


def sort_out(entries: Iterable[Entry]) -> tuple[list[Row], list[Row]]:
    """The rows of results.csv in their order, and those that an edit has superseded."""
    by_age = sorted(entries, key=lambda entry: (entry.written or 0, not entry.stood_apart))
    by_version = defaultdict(list)
    for entry in by_age:
        by_version[entry.row.made_by].append(entry)
    superseded = {entry for same in by_version.values() for entry in _displaced(same)}
    kept = [entry for entry in by_age if entry not in superseded]
    graphs = {_graph_of(entry.row): _version_of(entry.row) for entry in kept}
    apart = {entry: entry.row.made_by for entry in _displaced(kept)}
    for entry in kept:
        is_dated = entry.written is not None or entry.stood_apart
        if is_dated and _version_of(entry.row) != graphs[_graph_of(entry.row)]:
            apart[entry] = f"an earlier version of the graph, under {entry.row.made_by}"
    rows = (replace(e.row, outdated=apart[e]) if e in apart else e.row for e in kept)
    return sorted(rows, key=lambda row: row.order), [e.row for e in by_age if e in superseded]


def _graph_of(row: Row) -> object:
    return row.dataset, row.settings.get("features"), row.settings.get("component")


def _version_of(row: Row) -> object:
    """The data's hash alone would miss a change of units, which scaling undoes."""
    return row.data_hash, row.parameters.get("dataset")


def _displaced(by_age: Sequence[Entry]) -> Iterable[Entry]:
    """Those whose code is not that of the newest rows in their setting."""
    newest = {(entry.row.setting, entry.row.method): entry.row for entry in by_age}
    shared = {entry.row.setting: entry.row.setting_fingerprint for entry in by_age}
    recorded = {entry.row.key for entry in by_age if entry.written is not None}
    for entry in by_age:
        row, latest = entry.row, newest[entry.row.setting, entry.row.method]
        if entry.is_published:
            is_current = row.key not in recorded
        else:
            is_current = row.fingerprint == latest.fingerprint
            is_current &= row.setting_fingerprint == shared[row.setting]
        if not is_current or row.parameters["method"] != latest.parameters["method"]:
            yield entry
