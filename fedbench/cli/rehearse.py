from typing import Annotated

import typer


def rehearse(
    app: Annotated[str, typer.Argument(help="A folder that `deploy` wrote.")],
    graph: Annotated[str, typer.Argument(help="The path of a graph with a `client` column.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder.")] = "rehearsal",
) -> None:
    """Try a Flower app on this machine, with a process for each client of a graph.

    Example: fedbench rehearse app ./mygraph
    """
    from ..sites import rehearsal

    print(rehearsal.rehearse(app, graph, out=out).leaderboard, end="")
