"""suite.toml and methods.toml: what was run in a folder, and how to present it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import tomli_w

from ..errors import InputError
from ..plugins.params import Param
from ..text import read_lines, read_toml
from .record import FORMAT, check_format

BOARD_KEYS = ("format", "title", "tolerance", "tolerances", "labels", "order", "grid")
STRING_OR_COMMENT = re.compile(
    r'''(?s)"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|(#[^\r\n]*)'''
)


@dataclass(frozen=True)
class Heading:
    """The keys of a suite that belong to no grid."""

    title: str | None = None
    tolerance: float | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    order: Sequence[str] = ()
    tolerances: Mapping[str, float] = field(default_factory=dict)
    """For methods, by name, that need another than `tolerance`."""

    @classmethod
    def of(cls, path: Path, suite: Mapping[str, Any]) -> Self:
        title, labels, order = suite.get("title"), suite.get("labels", {}), suite.get("order", [])
        own = suite.get("tolerances", {})
        for holds, remedy in (
            (isinstance(own, dict), "Under [tolerances], write method = points."),
            (isinstance(title, str | None), 'Write title = "Text".'),
            (
                isinstance(labels, dict) and all(isinstance(v, str) for v in labels.values()),
                'Under [labels], write "method" = "Label", with both in quotes.',
            ),
            (
                isinstance(order, list) and all(isinstance(item, str) for item in order),
                'Write order = ["fedavg", "aura"].',
            ),
        ):
            if not holds:
                raise InputError(f"{path} has a value of the wrong kind. {remedy}")
        points = Param(type=float, minimum=0, optional=True)
        tolerance = points.parse(f"{path}: tolerance", suite.get("tolerance"))
        tolerances = {k: points.parse(f"{path}: tolerances.{k}", v) for k, v in own.items()}
        return cls(title, tolerance, labels, order, tolerances)


def grids_of(path: Path, suite: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Keys outside any [[grid]] hold for all of them, or are the one grid."""
    shared = {key: value for key, value in suite.items() if key not in BOARD_KEYS}
    grids = suite.get("grid", [{}] if shared else [])
    grids = [grids] if isinstance(grids, dict) else grids
    if not isinstance(grids, list) or not all(isinstance(grid, dict) for grid in grids):
        raise InputError(f"{path} has a `grid` that is no table. Start each with [[grid]].")
    return [shared | grid for grid in grids]


class Description:
    def __init__(self, folder: Path) -> None:
        self.path, credits = folder / "suite.toml", folder / "methods.toml"
        self._suite = read_toml(self.path) if self.path.is_file() else {}
        check_format(folder, self._suite.get("format", FORMAT))
        self.heading, self.grids = (
            Heading.of(self.path, self._suite),
            grids_of(self.path, self._suite),
        )
        self.methods = read_toml(credits) if credits.is_file() else {}

    def suite_with(self, grids: Sequence[Mapping[str, Any]], heading: Heading) -> str | None:
        """The text of suite.toml with more in it, or None if it holds all that already."""
        new = [grid for grid in grids if grid not in self.grids]
        given = vars(heading) | {"labels": {**self.heading.labels, **heading.labels}}
        changes = {k: v for k, v in given.items() if (v or v == 0) and v != self._suite.get(k)}
        if not (new or changes):
            return None
        text = read_lines(self.path) if self._suite else ""
        if not changes and "[[grid]]" in text and self._suite.keys() <= set(BOARD_KEYS):
            return text.rstrip() + "\n" + _tables(new)  # keeps the author's layout
        kept = {key: self._suite[key] for key in BOARD_KEYS[:-1] if key in self._suite}
        head = tomli_w.dumps({"format": FORMAT} | kept | changes)
        comments = "".join(f"{each}\n" for each in STRING_OR_COMMENT.findall(text) if each)
        return comments + head + _tables([*self.grids, *new])

    def methods_with(self, methods: Mapping[str, Any]) -> str:
        return tomli_w.dumps(dict(sorted({**self.methods, **methods}.items())))


def _tables(grids: Sequence[Mapping[str, Any]]) -> str:
    return "".join(f"\n[[grid]]\n{tomli_w.dumps(grid)}" for grid in grids)
