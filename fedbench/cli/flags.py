"""The flags that several commands share.

Values stay text here: the engine checks them, in the same words as it does for Python.
"""

from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

Flags = Mapping[str, Parameter]
Command = Callable[..., None]


def text(metavar: str, help: str, kind: Any = str) -> Parameter:
    annotation = Annotated[kind | None, typer.Option(metavar=metavar, help=help)]
    return Parameter("flag", Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def switch(name: str, help: str) -> Parameter:
    annotation = Annotated[bool, typer.Option(name, help=help)]
    return Parameter("flag", Parameter.KEYWORD_ONLY, default=False, annotation=annotation)


def taking(*groups: Flags) -> Callable[[Command], Command]:
    """Gives a command's `**flags` these names."""

    def decorate(command: Command) -> Command:
        own = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        every = [*own, *(p.replace(name=name) for group in groups for name, p in group.items())]
        vars(command)["__signature__"] = signature(command).replace(parameters=every)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
        return command

    return decorate


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the user set, so that the defaults stand in one place."""
    return {name: value for name, value in flags.items() if value not in (None, False, [])}


METHODS = {"methods": text("ITEMS", "Such as fedavg,fedprox:mu=0.1 or ./mine.py:MyMethod.")}
AXES = {
    "datasets": text("ITEMS", "Names, or paths of your own graphs. Default: cora."),
    "noise": text("ITEMS", "Such as pair:0.2,uniform:0.2,0.5. Default: none."),
    "clients": text("COUNTS", "Such as 10,15. Default: 10, or your graph's own."),
    "seeds": text("SEEDS", "A count (5), a range (3-7) or a list (2,9)."),
    "protocol": text("NAME", "standard (default), robust or personalized. Sets the next flags."),
}
DRAWS = {
    "task": text("node|link|graph", "What is classified. Default: the data set's own."),
    "partition": text("ITEM", "How nodes go to clients, such as metis."),
    "split": text("TRAIN/VAL/TEST", "Such as 0.2/0.4/0.4."),
    "split_within": text("class|client|graph", "Split each class; each client's; or all at once."),
    "test_nodes": text("seen|unseen", "Whether they and their edges are there in training."),
    "val_noise": text("same|none", "Noise on validation labels."),
    "features": text("balanced|raw|rows|standard|unit", "How features are scaled."),
    "component": text("all|largest", "Which part of the graph to use."),
}
TROUBLE = {
    "attack": text("ITEMS", "Lying clients, such as none,signflip:0.2. Default: none."),
    "corrupt": text("ITEMS", "Such as edges:0.3,features:0.5. Default: none."),
    "privacy": text("ITEMS", "Such as dp:epsilon=8. Default: none."),
}
TRAINING = {
    "backbone": text("ITEM", "Such as sage or selfgcn:hidden=128."),
    "rounds": text("N", "Communication rounds."),
    "local_steps": text("N", "Steps of each client in a round."),
    "optimizer": text("ITEM", "The clients', such as adam or sgd:momentum=0.9."),
    "lr": text("X", "Its learning rate."),
    "weight_decay": text("X", "Its weight decay."),
    "schedule": text("ITEM", "Of that rate, such as cosine or constant:warmup=0.1."),
    "clip": text("NORM", "Longest gradient in a local step; 0 for no limit."),
    "server_optimizer": text("ITEM|none", "Steps towards the average, such as adam:lr=0.01."),
    "participation": text("SHARE", "Share of clients in each round."),
    "batch_size": text("N", "Training nodes in a step. Default: 0, which is all."),
    "fanout": text("N", "Neighbours sampled for each node of a mini-batch. Default: 10."),
    "patience": text("N", "End a run after so many rounds without a better validation score."),
    "averaging": text("size|equal", "Clients' weights in averages."),
    "scored": text("declared|own", "Score the method's choice of model, or each client's own."),
    "pooling": text("nodes|clients", "What a score is the mean over."),
    "balance": text("none|classes", "Whether predictions favour rare classes."),
}
DATA = {
    "data_dir": text("DIR", "Raw data sets. Default: $FEDBENCH_DATA."),
    "offline": switch("--offline", "Never download anything."),
}
WORKERS = {
    "jobs": text("N", "Worker processes. Default: what cores and memory allow."),
    "cluster": text("ADDRESS", "Send the runs to this Dask scheduler."),
    "device": text("cpu|cuda", "Default: cpu."),
    "timeout": text("SECONDS", "Record a run that takes longer as failed."),
}
VALIDATION = {"validation": switch("--validation", "Show validation scores, and no test score.")}
RUN = (
    METHODS,
    {"suite": text("FILE|NAME", "Grids from TOML, or a shipped board. --methods adds to them.")},
    AXES,
    TROUBLE,
    DRAWS,
    TRAINING,
    {
        "metric": text(
            "NAME", "accuracy, macro_f1, auroc or average_precision. Selects the round."
        ),
        "sweep": text("NAME.KEY=A,B", "Vary a parameter. Repeat it for a product.", list[str]),
        "out": text("DIR", "Where results go. Default: results."),
        "shard": text("I/N", "Run only the I-th of N parts, counted from 1."),
        "force": switch("--force", "Train stored runs again."),
        "dry_run": switch("--dry-run", "List what would be trained, and change nothing."),
        "save": switch("--save", "Keep weights, predictions and any suspect labels."),
        "debug": switch("--debug", "Print each round, let errors through, and store nothing."),
    },
    VALIDATION,
    WORKERS,
    DATA,
)
