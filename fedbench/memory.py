"""How much memory there is, and the refusal of input that would exhaust it."""

from contextlib import suppress
from pathlib import Path

import psutil

from .errors import InputError

LARGEST_INPUT = 16 * 2**30
OWN_GROUP, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def free_memory() -> int:
    """In bytes. In a container or a cluster's job, Linux's control groups may allow less."""
    free = [int(psutil.virtual_memory().available)]
    with suppress(OSError):
        own = Path(OWN_GROUP.read_text().strip().rpartition("::/")[2])
        for group in (GROUPS / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):  # no limit reads "max"
                used = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                free.append(int((group / "memory.max").read_text()) - int(used["anon"]))
    return min(free)


def check_size(what: str, size: float, copies: int) -> None:
    """`copies` is how many times its size it takes to read it."""
    limit = min(LARGEST_INPUT, free_memory() / copies)
    if size > limit:
        raise InputError(
            f"{what} takes {size / 2**30:,.1f} GB, and at most {limit / 2**30:.1f} GB can be read "
            "with the memory that is free here. Use a smaller graph or fewer features."
        )
