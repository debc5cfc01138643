"""Whether a method can run under some settings."""

import torch

from ..errors import InputError
from ..federation.client import can_take_batches
from ..federation.method import Method, Oracle
from ..federation.optimizer_makers import for_server
from ..models.factory import ModelFactory
from ..models.model import Ability
from ..plugins.choice import Choice
from ..plugins.faults import blame
from .settings import Settings


def check_suits(method: Choice[Method], settings: Settings) -> None:
    """Raises now what would otherwise fail in every run of the method."""
    backbone = settings.backbone
    with blame(f"method {method.item}"):
        lacking = set(map(Ability, method.plugin.needs())) - backbone.plugin.abilities
        set(map(Oracle, method.plugin.oracles()))
        for_server(method.plugin, settings)
    if settings.batch_size and not can_take_batches(method.plugin.client):
        raise InputError(
            f"{method.item} works on a client's whole graph, and takes no mini-batches. Leave out "
            "--batch-size, or the method."
        )
    if lacking:
        needs = " and ".join(sorted(ability.value for ability in lacking))
        raise InputError(
            f"{method.item} needs a backbone that supports {needs}, and "
            f"{backbone.name} does not. Choose another --backbone or method."
        )
    with blame(f"method {method.item} with the backbone {backbone.item}"):
        try:
            with torch.random.fork_rng(devices=[]):
                method.plugin.build(ModelFactory(backbone.plugin, features=8, classes=3, seed=0))
        except InputError:
            raise
        except Exception:  # it may be due to these made-up sizes, and is left to the real run
            return
