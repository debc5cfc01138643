"""`--shard I/N`: one of N parts of a grid."""

import re

from ..errors import InputError
from .runs import Run, by_search


def shard_of(runs: list[Run], shard: str) -> list[Run]:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", str(shard).strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"cannot read the shard {shard!r}. Write I/N, with I from 1 to N.")
    # By name, so that shards agree whatever the order of their flags and whatever is done.
    groups = sorted(by_search(runs), key=lambda group: repr(group[0].place[4:] + group[0].place))
    own = {run.key for group in groups[int(found[1]) - 1 :: int(found[2])] for run in group}
    return [run for run in runs if run.key in own]
