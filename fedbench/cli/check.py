from typing import Annotated, Any

import typer

from .exits import FAILED
from .flags import DATA, WORKERS, given, switch, taking, text

OPTIONS = {
    "sample": text("N", "Rerun only so many runs, spread over the methods."),
    "tolerance": text("POINTS", "Default: the board's own, or else 2."),
    "update": switch("--update", "Accept the new figures, and add the missing ones."),
}


@taking(OPTIONS, WORKERS, DATA)
def check(
    board: Annotated[str, typer.Argument(help="A results folder, or a shipped board's name.")],
    **flags: Any,
) -> None:
    """Rerun a board, and fail if a row is missing or has moved.

    Example: fedbench check results --sample 10
    """
    from ..running.check import check

    verdict = check(board, **given(flags))
    print(verdict.report, end="")
    if not verdict.holds:
        raise typer.Exit(FAILED)
