"""The rows of several folders as one board."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import InputError
from .description import Description, Heading
from .locate import find_board
from .record import Record, Row
from .results_csv import read_csv
from .store import Store

OUTCOME = ("status", "score", "accuracy", "macro_f1", "round", "score_clean_val", "score_last")


@dataclass
class Merged:
    """Where folders disagree, the one that was named first wins."""

    conflicts: list[str] = field(default_factory=list)
    descriptions: list[Description] = field(default_factory=list)
    _rows: dict[tuple[str, str | None], tuple[Row, Path]] = field(default_factory=dict)
    _stores: dict[Path, Store] = field(default_factory=dict)

    @property
    def rows(self) -> list[Row]:
        return sorted((row for row, _ in self._rows.values()), key=lambda row: row.order)

    @property
    def heading(self) -> Heading:
        headings = [each.heading for each in self.descriptions]
        return Heading(
            title=next((each.title for each in headings if each.title), None),
            labels={k: v for each in reversed(headings) for k, v in each.labels.items()},
            order=list(dict.fromkeys(item for each in headings for item in each.order)),
        )

    def record(self, row: Row) -> Record:
        folder = self._rows[row.key, row.other_code][1]
        if folder not in self._stores:
            self._stores[folder] = Store(folder)
        return self._stores[folder].record(row)

    def protect(self, path: Path) -> None:
        """Refuses to let a report overwrite what it was made from."""
        for each in self.descriptions:
            sources = (
                each.path.with_name(n) for n in ("results.csv", "suite.toml", "methods.toml")
            )
            if any(path.expanduser().resolve() == source.resolve() for source in sources):
                raise InputError(f"{path} is a source of this report. Choose another --out.")

    def add(self, folder: Path, rows: Sequence[Row]) -> None:
        earlier = [(row, where) for row, where in self._rows.values() if row.status != "failed"]
        versions = {(row.setting, row.method): (row, where) for row, where in earlier}
        draws = {(row.setting, row.seed): (row, where) for row, where in earlier}
        for row in rows:
            if self._stands_apart(row, versions.get((row.setting, row.method), (row,))[0]):
                row = replace(row, other_code=row.made_by)
            twin, where = self._rows.get((row.key, row.other_code), (None, folder))
            if twin and twin.status != "failed":
                if row.status != "failed" and _outcome(row) != _outcome(twin):
                    what = f"has other results ({row.score} for {twin.score})"
                    self._conflict(row, folder, what, where)
                continue
            twin, where = versions.get((row.setting, row.method), (row, folder))
            if (twin.fingerprint, twin.parameters) != (row.fingerprint, row.parameters):
                self._conflict(row, folder, "came from other code", where)
                continue
            twin, where = draws.get((row.setting, row.seed), (row, folder))
            if (twin.partition_hash, twin.noise_hash) != (row.partition_hash, row.noise_hash):
                self._conflict(row, folder, "met another partition, split or noise", where)
                continue
            self._rows[row.key, row.other_code] = row, folder

    def _stands_apart(self, row: Row, met: Row) -> bool:
        """Whether another version of fedbench made it, and it does not just repeat a row."""
        twin, _ = self._rows.get((row.key, None), (None, None))
        is_repeat = twin is not None and _outcome(twin) == _outcome(row)
        return row.made_by != met.made_by and row.fingerprint != met.fingerprint and not is_repeat

    def _conflict(self, row: Row, folder: Path, what: str, other: Path) -> None:
        self.conflicts.append(
            f"{row.title}: in {folder} it {what} than in {other}, and is left out."
        )


def _outcome(row: Row) -> list[object]:
    return [getattr(row, name) for name in OUTCOME]


def merge(boards: Sequence[str | Path]) -> Merged:
    merged = Merged()
    for path in map(find_board, boards):
        folder = path.parent if path.is_file() else path
        merged.descriptions.append(Description(folder))
        merged.add(folder, read_csv(path) if path.is_file() else _rows_in(folder))
    if not merged.rows:
        raise InputError(f"{', '.join(map(str, boards))} holds no runs. Run its suite first.")
    return merged


def _rows_in(folder: Path) -> list[Row]:
    """results.csv, unless a command was killed before it could write that."""
    table = folder / "results.csv"
    latest = max((path.stat().st_mtime for path in folder.glob("runs/*.json")), default=0)
    if table.is_file() and table.stat().st_mtime >= latest:
        return read_csv(table)
    return Store(folder).rows()[0]
