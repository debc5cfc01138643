"""Settings that all methods in a table share. A protocol is a set of defaults for them."""

from collections.abc import Mapping
from typing import Literal

from ..federation.simulation import OptimizerName, Training
from ..graphs.data import Scaling
from ..graphs.dataset import Metric
from ..specs.errors import match_name
from ..specs.params import Params, param


class Settings(Params):
    rounds: int = param(minimum=1)
    local_steps: int = param(minimum=1)
    lr: float = param(above=0)
    weight_decay: float = param(minimum=0)
    optimizer: OptimizerName = "adam"
    participation: float = param(1.0, above=0, maximum=1)
    partition: str
    split: str = "0.2/0.4/0.4"
    val_noise: Literal["same", "none"] = "same"
    metric: Metric | None = None
    """None: the data set's own."""
    features: Scaling
    component: Literal["all", "largest"]
    backbone: str

    @property
    def training(self) -> Training:
        return Training(
            rounds=self.rounds,
            local_steps=self.local_steps,
            lr=self.lr,
            weight_decay=self.weight_decay,
            optimizer=self.optimizer,
            participation=self.participation,
        )


PROTOCOLS = {
    # The set-up of FedTAD (Zhu et al., IJCAI 2024) and OpenFGL.
    "robust": Settings(
        rounds=100,
        local_steps=3,
        lr=0.01,
        weight_decay=5e-4,
        partition="louvain",
        features="raw",
        component="all",
        backbone="gcn",
    ),
}


def resolve(protocol: str, overrides: Mapping[str, object]) -> tuple[str, Settings]:
    name = match_name("protocol", protocol, PROTOCOLS)
    given = {match_name("setting", key, Settings.params): overrides[key] for key in overrides}
    return name, PROTOCOLS[name].changed(**{k: v for k, v in given.items() if v is not None})
