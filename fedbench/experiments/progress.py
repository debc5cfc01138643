"""Progress on standard error: a bar in a terminal, and a line per run in a log."""

import logging
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ..results.record import Record

logger = logging.getLogger("fedbench")


def tracked(records: Iterable[Record], total: int, show: bool) -> Iterator[Record]:
    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    bar = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("runs"),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (show and console.is_interactive),
    )
    task, start = bar.add_task("", total=total), time.monotonic()
    with bar:
        for done, record in enumerate(records, start=1):
            yield record
            row = record.row
            what = f"{row.method} on {row.dataset}, noise {row.noise}, {row.clients} clients"
            what += f", seed {row.seed}"
            left = timedelta(seconds=round((time.monotonic() - start) / done * (total - done)))
            bar.update(task, completed=done, description=f"about {left} left")
            if row.status == "failed":
                logger.warning("%s failed: %s", what, row.error)
            elif row.status == "diverged":
                logger.warning("%s diverged: its predictions stopped being finite.", what)
            if show and bar.disable:
                console.print(f"[{done}/{total}] {what}: {row.status}, about {left} left")
