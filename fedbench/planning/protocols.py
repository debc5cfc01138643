"""Settings that all methods in a table share. A protocol is a set of defaults for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from ..data.scaling import Scaling
from ..data.splits import SplitWithin
from ..errors import InputError, match_name, plain
from ..evaluation.metrics import Metric
from ..evaluation.scoring import Pooling
from ..federation.optimizers import Optimizer
from ..federation.schedules import Schedule
from ..federation.training import Averaging, ScoredModel, Training
from ..plugins.choice import choose
from ..plugins.params import NONE, Params, param

PLUGIN_SETTINGS = ("partition", "backbone", "optimizer", "server_optimizer", "schedule")


class Settings(Params):
    rounds: int = param(100, minimum=1)
    local_steps: int = param(minimum=1)
    lr: float | None = param(None, above=0)
    weight_decay: float = param(minimum=0)
    optimizer: str
    schedule: str = "constant"
    clip: float = param(0.0, minimum=0)
    server_optimizer: str = NONE
    participation: float = param(1.0, above=0, maximum=1)
    averaging: Averaging
    partition: str
    split: str = "0.2/0.4/0.4"
    split_within: SplitWithin
    val_noise: Literal["same", "none"] = "same"
    metric: Metric = "accuracy"
    scored: ScoredModel
    pooling: Pooling
    features: Scaling
    component: Literal["all", "largest"]
    backbone: str = "gcn"

    def training(self, overrides: Mapping[str, Any]) -> Training:
        """`overrides` are the user's, in which a plug-in may be a class or lie in a file."""
        values = self.changed(**overrides).values()
        given = {name: overrides.get(name, values[name]) for name in PLUGIN_SETTINGS}
        optimizer, server = choose(Optimizer, given["optimizer"]), given["server_optimizer"]
        in_item = optimizer.plugin.lr
        if in_item and "lr" in overrides and in_item != values["lr"]:
            raise InputError(f"the learning rate is set by --lr and in {optimizer.item}. Keep one.")
        resolved: dict[str, Any] = values | {
            "optimizer": optimizer.changed({"lr": None}),
            "lr": in_item or values["lr"] or optimizer.plugin.usual_lr(on_server=False),
            "schedule": choose(Schedule, given["schedule"]),
            "server_optimizer": None if plain(str(server)) == NONE else choose(Optimizer, server),
        }
        return Training(**{each.name: resolved[each.name] for each in fields(Training)})

    def overridden(self, values: Mapping[str, object]) -> "Settings":
        return self.changed(**named(values))


@dataclass(frozen=True)
class Protocol:
    settings: Settings
    backbone: Mapping[str, object] = field(default_factory=dict)
    """Defaults for the parameters of whichever backbone is chosen."""


DEFAULT = "standard"
PROTOCOLS = {
    # Chosen by FedAvg's validation scores alone: see the board `recipes`.
    "standard": Protocol(
        Settings(
            local_steps=3,
            optimizer="sgd:momentum=0.9",  # at its usual rate, so that another one takes its own
            schedule="constant:warmup=0.2",
            weight_decay=5e-4,
            averaging="size",
            partition="louvain",
            split_within="class",
            scored="declared",
            pooling="nodes",
            features="balanced",
            component="all",
            backbone="selfgcn",
        )
    ),
    # The set-up of FedTAD (Zhu et al., IJCAI 2024) and OpenFGL.
    "robust": Protocol(
        Settings(
            local_steps=3,
            optimizer="adam",
            lr=0.01,
            weight_decay=5e-4,
            averaging="size",
            partition="louvain",
            split_within="client",
            scored="declared",
            pooling="nodes",
            features="raw",
            component="all",
        )
    ),
    # The set-up of FED-PUB (Baek et al., ICML 2023), which FedAux reuses.
    "personalized": Protocol(
        Settings(
            local_steps=1,
            optimizer="adam",
            lr=0.01,
            weight_decay=1e-6,
            averaging="equal",
            partition="metis",
            split_within="graph",
            scored="own",
            pooling="clients",
            features="rows",
            component="largest",
        ),
        backbone={"hidden": 128, "head": True},
    ),
}


def named(values: Mapping[str, object]) -> dict[str, object]:
    """The values that are set, under their settings' proper names."""
    given = {match_name("setting", key, Settings.params): value for key, value in values.items()}
    return {name: value for name, value in given.items() if value is not None}
