"""What a command was asked to run: its grids, and this shard's runs of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..errors import InputError
from ..results.description import Heading
from ..running.tuning import by_study
from .grid import Grid
from .planner import Planner
from .runs import Run
from .suites import Suite


@dataclass(frozen=True)
class Request:
    grids: list[Grid]
    runs: list[Run]
    heading: Heading
    suite: Path | None

    @classmethod
    def parse(
        cls,
        planner: Planner,
        suite: str | Path | None,
        shard: str | None,
        flags: Mapping[str, Any],
        defaults: Mapping[str, Any],
    ) -> Self:
        index, count = _parse_shard(shard)
        if suite is None:
            grid = Grid.parse(**{**defaults, **flags})
            grids = [grid if "datasets" in flags else planner.with_default_data(grid)]
            heading, path = Heading(), None
        else:
            read = Suite.read(suite, flags, defaults)
            grids, heading, path = read.grids, read.heading, read.path
        runs = planner.keyed(run for grid in grids for run in grid.runs())
        if count > 1:
            # By name, so that shards agree whatever the order of their flags and whatever is done.
            groups = sorted(
                by_study(runs), key=lambda group: repr(group[0].place[4:] + group[0].place)
            )
            own = {run.key for group in groups[index - 1 :: count] for run in group}
            runs = [run for run in runs if run.key in own]
        return cls(grids, runs, heading, path)

    def is_part_of_its_suite(self) -> bool:
        """Whether the flags ask for no run that the suite, as it is written, lacks."""
        try:
            written = Suite.read(self.suite, {}).grids if self.suite else []
        except InputError:  # it needs the flags
            return False
        return _places(self.grids) <= _places(written)


def _places(grids: list[Grid]) -> set[tuple[object, ...]]:
    return {run.place for grid in grids for run in grid.runs()}


def _parse_shard(shard: str | None) -> tuple[int, int]:
    found = re.fullmatch(
        r"([0-9]{1,9})/([0-9]{1,9})", "1/1" if shard is None else str(shard).strip()
    )
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"cannot read the shard {shard!r}. Write I/N, with I from 1 to N.")
    return int(found[1]), int(found[2])
