import gc
from typing import TYPE_CHECKING, Any

import typer

from .exits import FAILED
from .flags import RUN, given, taking

if TYPE_CHECKING:
    from ..reports.results import Results


@taking(*RUN)
def run(**flags: Any) -> None:
    """Run what is missing of a grid, and write the leaderboard.

    The grid is the product of methods, data sets, noise, clients and seeds, by default five. ITEMS
    is a comma-separated list of name[:value][:key=value]... Any other setting may be a list too.

    Example: fedbench run --methods aura,fedavg --noise pair:0.2
    """
    from .. import api

    gc.freeze()  # or each collection would walk all of torch again while thousands of runs are read
    show(api.run(**given(flags)))


def show(results: "Results") -> None:
    print(results.leaderboard, *(f"{title}\n" for title in results.planned), sep="", end="")
    if results.has_failures:
        raise typer.Exit(FAILED)
