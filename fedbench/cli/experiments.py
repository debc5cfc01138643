"""The commands that plan, run and check experiments."""

import gc
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..setting_table import settings_of
from .exits import FAILED
from .flags import AXES, DATA, RUN, WORKERS, given, setting_flags, switch, taking, text

if TYPE_CHECKING:
    from ..reports.results import Results


@taking(*RUN)
def run(**flags: Any) -> None:
    """Train and score methods, and print a leaderboard.

    There is one run for each combination of methods, data sets, noise, clients and seeds. The
    default is five seeds. Runs that the results folder already holds are not trained again.

    A SPEC is a name with optional parameters, such as fedprox:mu=0.1. Separate several specs by
    commas. Each option from --task to --straggling also takes a comma-separated list.

    Example: fedbench run --methods aura,fedavg --noise pair:0.2
    """
    from .. import api

    gc.freeze()  # or each collection would walk all of torch again while thousands of runs are read
    show(api.run(**given(flags)))


def show(results: "Results") -> None:
    print(results.leaderboard, *(f"{title}\n" for title in results.planned), sep="", end="")
    if results.has_failures:
        raise typer.Exit(FAILED)


BUDGET = {
    "trials": text(
        "N",
        "The number of trials for each method. The first uses the method's defaults. Default: 12.",
    ),
    "shared": switch(
        "--shared", "Choose one set of values for all seeds, by a search on three other seeds."
    ),
}


@taking(BUDGET, *RUN)
def tune(**flags: Any) -> None:
    """Search hyperparameters, with an equal budget for all methods.

    For each seed, the leaderboard shows the trial with the best validation score at that seed.

    Example: fedbench tune --methods aura,fedavg --noise pair:0.2 --trials 12
    """
    from .. import api

    show(api.tune(**given(flags)))


OPTIONS = {
    "sample": text("N", "Repeat only this many runs, spread over the methods."),
    "tolerance": text(
        "POINTS", "How far a score may move. Default: the board's own tolerance, or else 2."
    ),
    "update": switch("--update", "Store the new scores, and add the missing runs."),
    "mark": switch("--mark", "If a submission passes, mark it as verified."),
}


@taking(OPTIONS, WORKERS, DATA)
def check(
    board: Annotated[str, typer.Argument(help="A results folder, or a shipped board's name.")],
    **flags: Any,
) -> None:
    """Repeat stored runs, and fail if their scores have moved.

    It fails if a score moves by more than the tolerance, or a run is missing or changes its status.

    Example: fedbench check results --sample 10
    """
    from ..running.check import check

    verdict = check(board, **given(flags))
    print(verdict.report, end="")
    if not verdict.holds:
        raise typer.Exit(FAILED)


@taking({"url": text("ADDRESS", "The web address of the paper or the code.")}, DATA)
def submit(
    results: Annotated[str, typer.Argument(help="The folder with your runs of the whole board.")],
    board: Annotated[str, typer.Option(metavar="NAME", help="The board to join.")],
    methods: Annotated[str, typer.Option(metavar="SPECS", help="Your methods, as you ran them.")],
    authors: Annotated[str, typer.Option(metavar="NAMES", help="The methods' authors.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder to write.")],
    **flags: Any,
) -> None:
    """Pack your runs and code as a submission to a board.

    Example: fedbench submit mine --board label-noise --methods ./mine.py:Mine --authors "Our lab"
    --out entry
    """
    from ..running.submitting import submit

    folder = submit(results, board=board, methods=methods, authors=authors, out=out, **given(flags))
    print(f"Wrote {folder}. Test it with `fedbench check {folder} --sample 5`.")


OPTIONS = {
    "format": text("md|latex|csv", "The format of the table. Default: md."),
    "figure": text("FILE", "Also draw the clients into this .png or .pdf file."),
}


@taking(AXES, setting_flags(settings_of("inspect")), OPTIONS, DATA)
def inspect(**flags: Any) -> None:
    """Show each client's nodes, edges, classes and noise.

    It trains nothing. The default seed is 0.

    Example: fedbench inspect --datasets cora --noise uniform:0.8:clients=0.3 --figure clients.png
    """
    from ..planning import inspection

    print(inspection.inspect(**given(flags)), end="")
