"""The commands that report on stored results."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..files import write_output
from ..setting_table import SETTINGS
from .exits import FAILED
from .flags import AXES, METHODS, VALIDATION, given, switch, taking, text

SUFFIXES = {".html": "html", ".htm": "html", ".tex": "latex", ".csv": "csv", ".bib": "bib"}
OPTIONS = {
    "format": text(
        "md|html|latex|tabular|csv|bib",
        "The output format. Default: the one that the ending of --out implies, or else md.",
    ),
    "out": text("FILE", "The file to write. Default: standard output."),
    "select": text(
        "val|clean_val|last",
        "Score the best round on the noisy validation labels (val), the best on clean ones "
        "(clean_val), or the last round. Default: val.",
    ),
    "metric": text(
        "NAME",
        "The metric to show, such as macro_f1 or node_flag_ap. Default: the one that each run "
        "used.",
    ),
    "target": text(
        "SCORE", "Show the rounds and megabytes that each method needs to reach this score."
    ),
    "baseline": text("SPEC", "The method to compare with, or best-simple. Default: fedavg."),
    "columns": text(
        "SETTINGS",
        "Make one wide table, with a column for each combination of these, such as dataset,noise.",
    ),
    "by": text(
        "client|class",
        "Show whether each client gains over training alone (client), or the recall of each "
        "class (class).",
    ),
    "show": text(
        "ranking|cost|setup",
        "Show only the ranking, each method's traffic and time, or a paragraph on the set-up.",
    ),
    "math": switch("--math", "Treat text between dollar signs in the suite's labels as LaTeX."),
    "figures": text("DIR", "Write figures into this folder, as PNG and PDF."),
    "draw": text("NAMES", "Draw only these figures, such as curves,critical-difference."),
    "width": text("INCHES", "The width of each figure, such as 3.25 for one column of a paper."),
    "no_titles": switch("--no-titles", "Leave the title out of each figure."),
    "logged": text("NAMES|all", "Also draw these logged values, round by round."),
}
FILTERS = {
    name: text("A,B", "Keep only the runs with one of these values.")
    for name in (*METHODS, *AXES, *SETTINGS)
    if name not in OPTIONS
}
RUN_FILTERS = {name: flag for name, flag in FILTERS.items() if name not in METHODS}


@taking(OPTIONS, VALIDATION, FILTERS)
def report(
    boards: Annotated[
        list[str], typer.Argument(metavar="DIR...", help="Results folders, or shipped boards.")
    ],
    **flags: Any,
) -> None:
    """Make tables and figures from stored runs.

    It trains nothing. Several folders are merged into one report.

    Example: fedbench report results --columns dataset,noise --out table.tex --figures figures
    """
    from ..reports.report import report_of
    from ..results.merge import merge

    options, merged = given(flags), merge(boards)
    out = options.pop("out", None)
    options.setdefault("format", SUFFIXES.get(Path(out or "").suffix.lower(), "md"))
    if out:
        content = report_of(merged, **options)
        merged.protect(Path(out), content)
        write_output(Path(out), content.encode(errors="backslashreplace"))
    else:
        print(report_of(merged, **options), end="")
    if merged.conflicts:
        raise typer.Exit(FAILED)


@taking({name: OPTIONS[name] for name in ("select", "metric")}, VALIDATION, RUN_FILTERS)
def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A method, or best-simple.")],
    second: Annotated[str, typer.Argument(metavar="B", help="The method to compare it with.")],
    boards: Annotated[
        list[str], typer.Argument(metavar="DIR...", help="Results folders, or shipped boards.")
    ],
    **flags: Any,
) -> None:
    """Say whether one method beats another, from stored runs.

    Example: fedbench compare ripple fedavg label-noise --noise uniform
    """
    from ..reports.comparison import compare

    print(compare(first, second, *boards, **given(flags)).report, end="")
