from typing import Annotated

import typer

from ..wording import counted


def predict(
    model: Annotated[str, typer.Argument(help="A folder that `fit` wrote.")],
    graph: Annotated[str, typer.Argument(help="The path of your graph, with any keys.")],
    out: Annotated[str, typer.Option(metavar="FILE.csv")] = "predictions.csv",
) -> None:
    """Classify every node of a graph with a saved model. The graph needs no labels.

    Example: fedbench predict model ./mygraph --out predictions.csv
    """
    from ..applying import prediction

    table = prediction.predict(model, graph, out=out)
    counts = ", ".join(
        f"{count:,} {name}" for name, count in table["predicted"].value_counts().items()
    )
    print(f"Wrote {out}, with {counted(len(table), 'node')}: {counts}.")
