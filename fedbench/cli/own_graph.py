"""The commands for a user's own graph."""

from typing import Annotated, Any

import typer

from ..setting_table import settings_of
from ..wording import counted
from .flags import DATA, WORKERS, given, setting_flags, switch, taking, text

OPTIONS = {
    "out": text("MODEL", "The folder for the best model. Default: model."),
    "methods": text("SPECS", "The methods to compare, in place of the default candidates."),
    "seeds": text("SEEDS", "The seeds, each of which splits the labels anew. Default: 5."),
    "jobs": WORKERS["jobs"],
}
OTHER_DEFAULTS = {
    "split": text(
        "TRAIN/VAL/TEST",
        "The shares of training, validation and test labels. Default: your split column, or "
        "else 0.7/0.2/0.1.",
    ),
    "metric": text(
        "NAME",
        "The score that chooses the model. Default: accuracy, or average_precision if one "
        "class dominates.",
    ),
}
PATIENCE = {
    "patience": text(
        "N", "Stop a run after this many rounds without a better validation score. Default: 20."
    )
}
FORCE = {"force": switch("--force", "Replace the file even if you have edited it.")}
DECISION = {
    "threshold": text("P", "Predict the positive class wherever its probability is at least this."),
    "alarms": text(
        "SHARE", "Predict the positive class for this share of the nodes, such as 0.02."
    ),
    "positive": text("CLASS", "The positive class. Default: the rarer of two classes."),
    "accept": text(
        "COLUMN", "Accept this column although its unit or coding seems to have changed.", list[str]
    ),
}


@taking(OPTIONS, setting_flags(settings_of("fit")) | OTHER_DEFAULTS | PATIENCE, DATA)
def fit(
    graph: Annotated[str, typer.Argument(help="Your graph's path, with any :key=value options.")],
    **flags: Any,
) -> None:
    """Compare methods on your graph, and save the best model.

    Example: fedbench fit ./mygraph --out model
    """
    from ..estimator import fitting

    print(fitting.fit(graph, **given(flags)).report, end="")


@taking(DECISION, FORCE)
def predict(
    model: Annotated[str, typer.Argument(help="A folder that `fit` wrote.")],
    graph: Annotated[str, typer.Argument(help="Your graph's path, with any :key=value options.")],
    out: Annotated[
        str, typer.Option(metavar="FILE.csv", help="The file to write.")
    ] = "predictions.csv",
    **flags: Any,
) -> None:
    """Classify every node of a graph with a saved model.

    The graph needs no labels.

    Example: fedbench predict model ./mygraph --out predictions.csv
    """
    from ..estimator import prediction

    table = prediction.predict(model, graph, out=out, **given(flags))
    counts = ", ".join(
        f"{count:,} {name}" for name, count in table["predicted"].value_counts().items()
    )
    print(f"Wrote {out}, with {counted(len(table), 'node')}: {counts}.")


@taking(FORCE, DATA)
def audit(
    graph: Annotated[str, typer.Argument(help="Your graph's path, with any :key=value options.")],
    out: Annotated[
        str, typer.Option(metavar="FILE.csv", help="The file to write.")
    ] = "suspects.csv",
    **flags: Any,
) -> None:
    """Rank a graph's labels by how likely they are to be wrong.

    Example: fedbench audit ./mygraph --out suspects.csv
    """
    from ..label_issues import auditing

    print(auditing.audit(graph, out=out, **given(flags)).report)
    print(f"Every label is in {out}, the most suspect first.")
