from typing import Annotated, Any

import typer

from .flags import DATA, TRAINING, WORKERS, given, taking, text

OPTIONS = {
    "out": text("MODEL", "The folder for the winner. Default: model."),
    "methods": text("ITEMS", "Take the place of the short list."),
    "seeds": text("SEEDS", "One for each split of the labels. Default: 5."),
    "split": text("TRAIN/VAL/TEST", "Default: 0.7/0.2/0.1."),
    "metric": text("NAME", "Default: accuracy, or average_precision if one class dominates."),
    "jobs": WORKERS["jobs"],
}
SETTINGS = (
    "backbone",
    "rounds",
    "local_steps",
    "optimizer",
    "lr",
    "weight_decay",
    "batch_size",
    "balance",
)


@taking(OPTIONS, {name: TRAINING[name] for name in SETTINGS}, DATA)
def fit(
    graph: Annotated[str, typer.Argument(help="The path of your graph, with any keys.")],
    **flags: Any,
) -> None:
    """Compare some methods on your graph, and save the best as a model.

    Example: fedbench fit ./mygraph --out model
    """
    from ..applying import fitting

    print(fitting.fit(graph, **given(flags)).report, end="")
