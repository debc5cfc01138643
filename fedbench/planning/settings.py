"""One data set with every setting resolved: what all the methods that run on it share."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch

from ..data.dataset import Dataset
from ..data.own import GIVEN, OwnGraph
from ..data.partitioner import Partitioner
from ..data.splits import Split
from ..errors import InputError, plain
from ..federation.method import Method, Oracle
from ..federation.training import Training
from ..models.factory import ModelFactory
from ..models.model import Ability, Backbone
from ..plugins.choice import Choice, choose
from ..plugins.faults import blame
from ..plugins.params import NONE
from .protocols import PROTOCOLS, Settings


@dataclass(frozen=True, kw_only=True)
class Setup:
    dataset: Choice[Dataset]
    protocol: str
    settings: Settings
    partition: Choice[Partitioner]
    backbone: Choice[Backbone]
    training: Training
    split: Split | None
    """None: the graph's own."""

    @classmethod
    def resolve(cls, dataset: Choice[Dataset], protocol: str, overrides: Mapping[str, Any]) -> Self:
        """The user's values win over the data set's defaults, and those over the protocol's."""
        with blame(f"data set {dataset.item}"):
            defaults = PROTOCOLS[protocol].settings.overridden(dataset.plugin.defaults(protocol))
        settings = defaults.changed(**overrides)
        partition = choose(Partitioner, overrides.get("partition", settings.partition))
        backbone = choose(
            Backbone, overrides.get("backbone", settings.backbone), PROTOCOLS[protocol].backbone
        )
        training = defaults.training(overrides)
        chosen = {"partition": partition, "backbone": backbone, **training.choices}
        items = {"server_optimizer": NONE} | {name: each.item for name, each in chosen.items()}
        is_given = plain(settings.split) == GIVEN
        split = None if is_given else Split.parse(settings.split, settings.split_within)
        return cls(
            dataset=dataset,
            protocol=protocol,
            settings=settings.changed(**items, lr=training.lr, split=str(split or GIVEN)),
            partition=partition,
            backbone=backbone,
            training=training,
            split=split,
        )

    @property
    def natural_clients(self) -> int | None:
        """How many clients the graph names, if it is they who take part."""
        if self.partition.item != GIVEN or not isinstance(self.dataset.plugin, OwnGraph):
            return None
        return len(self.dataset.plugin.graph.client_names) or None

    def typed_from(self, folder: Path) -> dict[str, Any]:
        """The settings, with paths that start from `folder`."""
        chosen = {"partition": self.partition, "backbone": self.backbone, **self.training.choices}
        return self.settings.values() | {k: each.typed_from(folder) for k, each in chosen.items()}

    def check(self, method: Choice[Method]) -> None:
        """Raises now what would otherwise fail in every run of the method."""
        with blame(f"method {method.item}"):
            lacking = set(map(Ability, method.plugin.needs())) - self.backbone.plugin.abilities
            set(map(Oracle, method.plugin.oracles()))
            self.training.for_server(method.plugin)
        if lacking:
            needs = " and ".join(sorted(ability.value for ability in lacking))
            raise InputError(
                f"{method.item} needs a backbone that supports {needs}, and "
                f"{self.backbone.name} does not. Choose another --backbone or method."
            )
        with blame(f"method {method.item} with the backbone {self.backbone.item}"):
            factory = ModelFactory(self.backbone.plugin, features=8, classes=3, seed=0)
            # Any other error may be due to these made-up sizes, and is left to the real run.
            with torch.random.fork_rng(devices=[]):
                try:
                    method.plugin.build(factory)
                except InputError:
                    raise
                except Exception:
                    return
