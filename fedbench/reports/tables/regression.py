"""A board's rows beside their reruns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from ...results.record import Row
from ...wording import counted
from .. import formatting
from ..columns import Column, columns
from ..document import Document, Table, Text, headed
from ..view import View

COMPARED = ("score", "accuracy", "macro_f1", "score_clean_val", "score_last")
MOST_NOTES, LONGEST_ITEM = 20, 40
NO_LIBRARIES = ("source", "method", "processor")
"""Among the versions. The source differs after any edit at all."""
OTHER_SYSTEM = "not comparable"


@dataclass(frozen=True)
class Pair:
    before: Row
    after: Row
    is_edited: bool
    """Whether the method's code has changed."""

    @property
    def changes(self) -> list[str]:
        before, after = self.before, self.after
        old = dict(before.versions or {})
        new = {name: (after.versions or {}).get(name, value) for name, value in old.items()}
        is_new_engine = old.pop("engine", None) != new.pop("engine", None)
        for name in NO_LIBRARIES:
            old.pop(name, None), new.pop(name, None)
        is_shared_edit = before.setting_fingerprint != after.setting_fingerprint
        changed = {
            "data": before.data_hash != after.data_hash,
            "partition": before.partition_hash != after.partition_hash,
            "noise": before.noise_hash != after.noise_hash,
            "plug-in": self.is_edited
            or (is_shared_edit and not is_new_engine)
            or before.parameters["method"] != after.parameters["method"],
            "engine": is_new_engine,
            "libraries": old != new,
        }
        return [name for name, is_changed in changed.items() if is_changed]


@dataclass(frozen=True)
class Movement:
    """Of one method in one setting."""

    pairs: Sequence[Pair]

    @cached_property
    def points(self) -> float | None:
        """The mean distance over seeds, for the score that moved most; None if one came or went."""
        worst = 0.0
        for name in COMPARED:
            values = [
                (getattr(pair.before, name), getattr(pair.after, name)) for pair in self.pairs
            ]
            if any((old is None) != (new is None) for old, new in values):
                return None
            worst = max(
                worst, fmean(abs(new - old) if old is not None else 0 for old, new in values)
            )
        return worst

    def verdict(self, tolerance: float) -> str:
        for pair in self.pairs:
            if pair.after.status != pair.before.status:
                return f"now {pair.after.status}".upper()
        systems = {
            row.platform.get("partitioner") for p in self.pairs for row in (p.before, p.after)
        }
        if len(systems) > 1:
            return OTHER_SYSTEM
        return "ok" if self.points is not None and round(self.points, 6) <= tolerance else "MOVED"


@dataclass(frozen=True)
class Comparison:
    pairs: Sequence[Pair]
    missing: Sequence[str]
    tolerance: float
    exceptions: Mapping[str, float]
    """Tolerances of single methods. A name without values stands for all its variants."""

    def verdict(self, movement: Movement) -> str:
        method = movement.pairs[0].before.method
        fitting = (name for name in self.exceptions if f"{method}:".startswith(f"{name}:"))
        closest = max(fitting, key=len, default="")
        return movement.verdict(self.exceptions.get(closest, self.tolerance))

    @cached_property
    def movements(self) -> dict[tuple[str, str], Movement]:
        grouped = defaultdict(list)
        for pair in self.pairs:
            grouped[pair.before.setting, pair.before.method].append(pair)
        return {key: Movement(pairs) for key, pairs in grouped.items()}

    @property
    def moved(self) -> int:
        return sum(
            self.verdict(each) not in ("ok", OTHER_SYSTEM) for each in self.movements.values()
        )

    @property
    def holds(self) -> bool:
        return not self.moved and not self.missing

    def document(self, name: str, total: int) -> Document:
        board = columns([pair.before for pair in self.pairs], View())
        tables = [self._table(column, board) for column in board]
        changes = dict.fromkeys(change for pair in self.pairs for change in pair.changes)
        paragraphs = [f"Missing: {title}" for title in self.missing[:MOST_NOTES]]
        if count := sum(self.verdict(each) == OTHER_SYSTEM for each in self.movements.values()):
            paragraphs.append(
                f"Not comparable: {counted(count, 'row')}, whose partitioner cuts the graph in "
                "another way on this system. Their runs ended well, but their scores are unchecked."
            )
        own = " or their own tolerance" if self.exceptions else ""
        paragraphs += [
            '"Moved" is the mean absolute change at equal seeds, for whichever of '
            f"{', '.join(COMPARED)} moved most.",
            f"Changed since the board was made: {', '.join(changes)}.{self._versions()}"
            if changes
            else "The data, partition, noise, plug-ins, engine and libraries are unchanged.",
            f"{'PASSED' if self.holds else 'FAILED'}: of {counted(total, 'run')}, "
            f"{len(self.pairs)} were repeated. {self.moved} of "
            f"{counted(len(self.movements), 'row')} moved by more than "
            f"{self.tolerance:g} points{own}. Missing runs: {len(self.missing)}.",
        ]
        return Document(title=f"Check of {name}", tables=tables, paragraphs=paragraphs)

    def _table(self, column: Column, board: Sequence[Column]) -> Table:
        lines, notes, names = [], [], [cell.method.partition(":")[0] for cell in column.cells]
        for cell in sorted(column.cells, key=lambda cell: cell.method):
            movement = self.movements[column.example.setting, cell.method]
            after = [pair.after.score for pair in movement.pairs if pair.after.score is not None]
            changes = dict.fromkeys(change for pair in movement.pairs for change in pair.changes)
            notes += [f"{p.after.title}: {p.after.error}" for p in movement.pairs if p.after.error]
            name = cell.method.partition(":")[0]
            is_shortened = len(cell.method) > LONGEST_ITEM and names.count(name) == 1
            lines.append(
                [
                    Text(f"{name}:..." if is_shortened else cell.method),
                    formatting.number(cell.mean, ".2f"),
                    formatting.number(fmean(after) if after else None, ".2f"),
                    formatting.number(movement.points, ".2f"),
                    Text(self.verdict(movement)),
                    Text(", ".join(changes)),
                ]
            )
        headers = headed("Method", "Before", "After", "Moved", "Verdict", "Changed")
        return Table(
            title=formatting.title(column, board),
            headers=headers,
            lines=lines,
            notes=notes[:MOST_NOTES],
        )

    def _versions(self) -> str:
        steps = {
            f" {name} went from {old} to {(pair.after.versions or {})[name]}."
            for pair in self.pairs
            for name, old in (pair.before.versions or {}).items()
            if name not in NO_LIBRARIES and (pair.after.versions or {}).get(name, old) != old
        }
        return "".join(sorted(steps))
