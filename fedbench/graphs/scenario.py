"""One seed's draw of clients, split and noise: all that methods are compared on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..specs.errors import InputError
from .arrays import Array, array_digest, stream
from .data import GraphData
from .noise import Corruption, Noise, corrupt
from .partitioner import Partitioner, owners, partition
from .splits import Role, Split


@dataclass(frozen=True, eq=False)
class Layout:
    """Who holds which nodes, and each node's role. A node has one role, whoever holds it."""

    parts: Sequence[Array]
    roles: Array

    @cached_property
    def digest(self) -> str:
        return array_digest(*self.parts, self.roles)


@dataclass(frozen=True, eq=False)
class Scenario:
    graph: GraphData
    layout: Layout
    noise: Corruption

    @property
    def observed(self) -> Array:
        return self.noise.labels

    def noise_rate(self, nodes: Array | slice = slice(None)) -> float | None:
        """The realised share of wrong training labels among `nodes`."""
        wrong = self.observed[nodes] != self.graph.labels[nodes]
        training = self.layout.roles[nodes] == Role.TRAIN
        return float(wrong[training].mean()) if training.any() else None


def draw_layout(
    graph: GraphData, partitioner: Partitioner, clients: int, split: Split, seed: int
) -> Layout:
    parts = partition(partitioner, graph, clients, stream(seed, "partition"))
    owner = owners(parts, graph.size)
    roles = split.roles(owner, graph.labels, stream(seed, "split"))
    if not (roles == Role.TRAIN).any():
        raise InputError(
            f"with {clients} clients, no class on any client is large enough for the split {split} "
            "to give it a training node. Use fewer clients or a larger training share."
        )
    return Layout(parts, roles)


def draw_scenario(
    graph: GraphData, layout: Layout, noise: Noise, seed: int, noisy_validation: bool = True
) -> Scenario:
    owner = owners(layout.parts, graph.size)
    drawn = corrupt(noise, graph, owner, len(layout.parts), stream(seed, "noise"))
    exposed = np.isin(layout.roles, [Role.TRAIN, Role.VAL] if noisy_validation else [Role.TRAIN])
    observed = np.where(exposed, drawn.labels, graph.labels)
    return Scenario(graph, layout, replace(drawn, labels=observed))
