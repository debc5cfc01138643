from typing import Annotated, Any

import typer

from .flags import DATA, given, taking


@taking(DATA)
def audit(
    graph: Annotated[str, typer.Argument(help="The path of your graph, with any keys.")],
    out: Annotated[str, typer.Option(metavar="FILE.csv")] = "suspects.csv",
    **flags: Any,
) -> None:
    """Rank every label of a graph by the chance that it is wrong.

    Example: fedbench audit ./mygraph --out suspects.csv
    """
    from ..applying import auditing

    print(auditing.audit(graph, out=out, **given(flags)).report)
    print(f"Every label is in {out}, the most suspect first.")
