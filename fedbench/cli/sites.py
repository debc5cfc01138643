"""The commands for real sites."""

from typing import Annotated, Any

import typer

from ..setting_table import settings_of
from .flags import given, setting_flags, switch, taking, text
from .own_graph import DECISION, OTHER_DEFAULTS, PATIENCE

OPTIONS = {
    "out": text("APP", "A new folder to write. Default: app."),
    "graph": text(
        "PATH",
        "Take the classes and features from this graph. Without it, you fill in schema.toml "
        "yourself.",
    ),
    "sites": text("N", "The number of sites. Default: that of the graph's clients, or else 2."),
    "smallest_count": text(
        "N", "A site sends no statistic that rests on fewer rows than this. Default: 5."
    ),
}
PARTY = {
    "address": text("HOST:PORT", "The server's address. Default: 127.0.0.1:8000."),
    "key": text(
        "FILE",
        "The private key, which is created if it is missing. Default: a file in ~/.fedbench.",
    ),
    "timeout": text("SECONDS", "How long to wait for the other side. Default: 3600."),
}
SERVER = {
    "listen": text("HOST:PORT", "The address to listen on, if it differs from --address."),
    "out": text("DIR", "The folder for the results and the model. Default: fedbench-results."),
    "force": switch("--force", "Start anew, even if a run is unfinished."),
}
SITE = {
    "out": text(
        "DIR", "The folder for this site's predictions, model and logs. Default: fedbench-site."
    ),
    "allow": text(
        "REPLIES",
        "Let the server see these replies of this site, such as fit, and not only their sum "
        "over all sites.",
    ),
    "accept": DECISION["accept"],
    "client": text("NAME", "If the graph has several clients, use only this one's rows."),
    "force": switch("--force", "Replace predictions.csv even if you have edited it."),
}
App = Annotated[str, typer.Argument(help="A folder that `deploy` wrote.")]


@taking(OPTIONS, setting_flags(settings_of("deploy")) | OTHER_DEFAULTS | PATIENCE)
def deploy(
    method: Annotated[str, typer.Argument(help="The method, such as fedavg or aura:sfa=1.")],
    **flags: Any,
) -> None:
    """Write an app: the plan for training between real sites.

    Example: fedbench deploy fedavg --out app --graph ./mygraph
    """
    from ..sites import app

    folder = app.deploy(method, **given(flags))
    print(f"Wrote {folder}/. Its README.md says how to run it, and schema.toml what sites hold.")


def rehearse(
    app: App,
    graph: Annotated[str, typer.Argument(help="The path of a graph with a `client` column.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder.")] = "rehearsal",
) -> None:
    """Try an app with all of its sites on this machine.

    Each client of the graph becomes a site with a process of its own.

    Example: fedbench rehearse app ./mygraph
    """
    from ..sites import rehearsal

    print(rehearsal.rehearse(app, graph, out=out).leaderboard, end="")


@taking(PARTY, SERVER)
def serve(app: App, **flags: Any) -> None:
    """Run the server of an app.

    If an earlier run is unfinished, it resumes.

    Example: fedbench serve app --address 10.0.0.1:8000
    """
    from ..sites import parties

    print(parties.serve(app, **given(flags)).leaderboard, end="")


@taking(PARTY, SITE)
def site(
    app: App,
    data: Annotated[str, typer.Argument(help="This site's graph, with any :key=value options.")],
    name: Annotated[str, typer.Option(metavar="NAME", help="This site's name.")],
    **flags: Any,
) -> None:
    """Run one site of an app.

    The site follows the plan in its own copy of the app, and refuses any other.

    Example: fedbench site app ./north --name north --address 10.0.0.1:8000
    """
    from ..sites import parties

    print(f"The run is over. See {parties.site(app, data, name=name, **given(flags))}/.")
