"""The flags that several commands share.

Values stay text here: the engine checks them, in the same words as it does for Python.
"""

from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, signature
from typing import Annotated, Any, get_args

import typer

from ..setting_table import SETTINGS

Flags = Mapping[str, Parameter]
Command = Callable[..., None]


def text(metavar: str, help: str, kind: Any = str) -> Parameter:
    annotation = Annotated[kind | None, typer.Option(metavar=metavar, help=help)]
    return Parameter("flag", Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def switch(name: str, help: str) -> Parameter:
    annotation = Annotated[bool, typer.Option(name, help=help)]
    return Parameter("flag", Parameter.KEYWORD_ONLY, default=False, annotation=annotation)


def setting_flags(names: Iterable[str]) -> dict[str, Parameter]:
    """Return the flags of these settings, from the table."""
    entries = {name: SETTINGS[name] for name in names}
    return {
        name: text(each.metavar or "|".join(get_args(each.type)), each.help)
        for name, each in entries.items()
    }


def taking(*groups: Flags) -> Callable[[Command], Command]:
    """Return a decorator that declares these flags for a command's `**flags`."""

    def decorate(command: Command) -> Command:
        own = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        every = [*own, *(p.replace(name=name) for group in groups for name, p in group.items())]
        vars(command)["__signature__"] = signature(command).replace(parameters=every)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
        return command

    return decorate


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return only the flags that the user set, so that the defaults stand in one place."""
    return {name: value for name, value in flags.items() if value not in (None, False, [])}


METHODS = {
    "methods": text("SPECS", "The methods, such as fedavg,fedprox:mu=0.1 or ./mine.py:MyMethod.")
}
AXES = {
    "datasets": text(
        "SPECS", "The names of data sets, or the paths of your own graphs. Default: cora."
    ),
    "noise": text("SPECS", "The label noise, such as pair:0.2,uniform:0.5. Default: none."),
    "clients": text(
        "COUNTS", "The numbers of clients, such as 10,15. Default: 10, or the graph's own clients."
    ),
    "seeds": text(
        "SEEDS", "A number of seeds (5 means 0 to 4), a range (3-7, or 9-9) or a list (2,9)."
    ),
    "protocol": text(
        "NAME",
        "The set of defaults for the options below: standard, robust or personalized. "
        "Default: standard.",
    ),
}
DATA = {
    "data_dir": text("DIR", "A folder with the data sets' raw files. Default: $FEDBENCH_DATA."),
    "offline": switch("--offline", "Never download anything."),
}
WORKERS = {
    "jobs": text(
        "N", "The number of worker processes. Default: as many as cores and memory allow."
    ),
    "cluster": text("ADDRESS", "Send the runs to this Dask scheduler."),
    "device": text("cpu|cuda", "The device to train on. Default: cpu."),
    "timeout": text("SECONDS", "Stop a run that takes longer than this, and record it as failed."),
}
VALIDATION = {
    "validation": switch("--validation", "Show validation scores, and hide all test scores.")
}
RUN = (
    METHODS,
    {
        "suite": text(
            "FILE|NAME",
            "Run the grids of a TOML file, or of a board such as label-noise. --methods adds "
            "your methods to them.",
        ),
        "lite": switch("--lite", "Run only the board's lite slice, a small part of its runs."),
        "rivals": switch(
            "--rivals", "Also train the board's own methods in the settings that it does not hold."
        ),
    },
    AXES,
    setting_flags(SETTINGS),
    {
        "sweep": text(
            "NAME.KEY=A,B",
            "Run a method with each of these values of a parameter. Repeat the flag to get all "
            "combinations.",
            list[str],
        ),
        "out": text("DIR", "The results folder. Default: results."),
        "shard": text("I/N", "Run only the I-th of N parts, counted from 1."),
        "force": switch("--force", "Train runs again even if they are stored."),
        "keep": switch(
            "--keep",
            "After you edit a method, repeat one of its runs, and keep the others if its result "
            "is unchanged.",
        ),
        "dry_run": switch(
            "--dry-run", "List the missing runs and estimate their time, and store nothing."
        ),
        "save": switch("--save", "Store each run's weights, predictions and suspect labels."),
        "diagnostics": switch(
            "--diagnostics", "Log each client's loss and the size of its update in every round."
        ),
        "debug": switch(
            "--debug",
            "Train in this process, print every round, stop at the first error or NaN, and "
            "store nothing.",
        ),
    },
    VALIDATION,
    WORKERS,
    DATA,
)
