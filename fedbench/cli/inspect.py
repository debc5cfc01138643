import sys
from pathlib import Path
from typing import Any

from .flags import AXES, DATA, DRAWS, given, taking, text

OPTIONS = {
    "format": text("md|latex|csv", "Default: md."),
    "figure": text("FILE", "Also draw a picture, as .png or .pdf."),
}


@taking(AXES, DRAWS, OPTIONS, DATA)
def inspect(**flags: Any) -> None:
    """Show what a setting gives each client, by default at seed 0.

    Example: fedbench inspect --datasets cora --noise uniform:0.8:clients=0.3 --figure clients.png
    """
    from ..errors import match_name
    from ..planning.inspection import inspect
    from ..reports.formats import render
    from ..reports.tables.inspection import clients_document

    options = given(flags)
    format = match_name("format", options.pop("format", "md"), ["md", "latex", "csv"])
    figure, data = options.pop("figure", None), {k: options.pop(k) for k in DATA if k in options}
    inspections = inspect(options, **data)
    if format == "csv":  # which has no place for prose
        print(*dict.fromkeys(each.summary for each in inspections), sep="\n", file=sys.stderr)
    if figure:
        from ..reports.figures.inspection import draw_clients

        draw_clients(inspections, Path(figure))
    print(render(clients_document(inspections), format), end="")
