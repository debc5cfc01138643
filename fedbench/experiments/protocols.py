"""Settings that all methods in a table share. A protocol is a set of defaults for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Literal

from ..federation.metrics import Metric
from ..federation.optimizers import OptimizerName
from ..federation.scoring import Pooling
from ..federation.simulation import Averaging, ScoredModel, Training
from ..graphs.data import Scaling
from ..graphs.splits import SplitWithin
from ..specs.errors import match_name
from ..specs.params import Params, param


class Settings(Params):
    rounds: int = param(100, minimum=1)
    local_steps: int = param(minimum=1)
    lr: float = param(0.01, above=0)
    weight_decay: float = param(minimum=0)
    optimizer: OptimizerName = "adam"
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

    @property
    def training(self) -> Training:
        return Training(**{each.name: getattr(self, each.name) for each in fields(Training)})

    def overridden(self, values: Mapping[str, object]) -> "Settings":
        return self.changed(**named(values))


@dataclass(frozen=True)
class Protocol:
    settings: Settings
    backbone: Mapping[str, object] = field(default_factory=dict)
    """Defaults for the parameters of whichever backbone is chosen."""


PROTOCOLS = {
    # The set-up of FedTAD (Zhu et al., IJCAI 2024) and OpenFGL.
    "robust": Protocol(
        Settings(
            local_steps=3,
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
