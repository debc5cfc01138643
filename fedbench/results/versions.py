"""Which of a folder's rows are current, so that a table never mixes versions of code."""

from collections.abc import Iterable
from dataclasses import dataclass

from .record import Row


@dataclass(frozen=True)
class Entry:
    row: Row
    written: int | None
    """When its record was written; None for a row that only results.csv holds."""

    @property
    def is_published(self) -> bool:
        """Whether it stands whatever code made it. A user's own file gets no such trust."""
        row = self.row
        items = [row.method, row.dataset, row.noise, *map(str, row.settings.values())]
        return self.written is None and not any(".py:" in item for item in items)


def sort_out(entries: Iterable[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The current entries in the order of results.csv, and those that newer ones superseded."""
    by_age = sorted(entries, key=lambda entry: entry.written or 0)
    newest = {(entry.row.setting, entry.row.method): entry.row for entry in by_age}
    shared = {entry.row.setting: entry.row.setting_fingerprint for entry in by_age}
    recorded = {entry.row.key for entry in by_age if entry.written is not None}
    current: list[Entry] = []
    superseded: list[Entry] = []
    for entry in sorted(by_age, key=lambda entry: entry.row.order):
        row, latest = entry.row, newest[entry.row.setting, entry.row.method]
        if entry.is_published:
            is_current = row.key not in recorded
        else:
            is_current = row.fingerprint == latest.fingerprint
            is_current &= row.setting_fingerprint == shared[row.setting]
        is_current &= row.parameters["method"] == latest.parameters["method"]
        (current if is_current else superseded).append(entry)
    return current, superseded
