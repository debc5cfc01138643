"""From a grid to its runs, and from those to their data."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from ..federation.method import Method
from ..graphs.data import GraphData
from ..graphs.dataset import load
from ..graphs.noise import Noise
from ..graphs.scenario import Layout, Scenario, draw_layout, draw_scenario
from ..graphs.sources import Sources, Unavailable
from ..specs.choice import Choice
from ..specs.faults import blame
from ..specs.fingerprint import ENGINE, digest
from .grid import Grid
from .setup import Setup

DEFAULT_DATASET, STAND_IN = "cora", "synthetic"
DEFAULT_PATIENCE = 8
"""Seconds to wait for a data set that the user did not ask for by name."""

logger = logging.getLogger("fedbench")


@dataclass(frozen=True, eq=False)
class Run:
    setup: Setup
    data_hash: str
    clients: int
    noise: Choice[Noise]
    seed: int
    method: Choice[Method]

    @property
    def settings(self) -> dict[str, Any]:
        return self.setup.settings.values()

    @property
    def choices(self) -> dict[str, Choice[Any]]:
        return {
            "method": self.method,
            "dataset": self.setup.dataset,
            "noise": self.noise,
            "partition": self.setup.partition,
            "backbone": self.setup.backbone,
        }

    @property
    def parameters(self) -> dict[str, Any]:
        return {kind: choice.identity for kind, choice in self.choices.items()}

    @cached_property
    def key(self) -> str:
        """Covers every value that the result depends on."""
        items = [choice.item for choice in self.choices.values()]
        place = [self.setup.protocol, self.data_hash, self.clients, self.seed]
        return digest([items, place, self.settings, self.parameters])

    @property
    def setting_fingerprint(self) -> str:
        """Covers the code that all methods in a table share."""
        return digest([ENGINE, *(c.code for c in self.choices.values() if c is not self.method)])

    @property
    def fingerprint(self) -> str:
        """Covers all the code that the result depends on."""
        return digest([self.setting_fingerprint, self.method.code])


@dataclass(frozen=True, eq=False)
class Job:
    run: Run
    scenario: Scenario
    save: bool = False


def load_graphs(grid: Grid, sources: Sources) -> dict[str, GraphData]:
    graphs = {}
    for setup in grid.setups:
        dataset = setup.dataset
        with blame(f"data set {dataset.item}"):
            graph = load(dataset.plugin, sources)
            if setup.settings.component == "largest":
                graph = graph.largest_component()
            graphs[dataset.item] = graph.scaled(setup.settings.features)
    return graphs


def load_default(grid: Grid, sources: Sources) -> tuple[Grid, dict[str, GraphData]]:
    """For a user who named no data set: the default one if it can be had, else a stand-in."""
    try:
        return grid, load_graphs(grid, replace(sources, patience=DEFAULT_PATIENCE))
    except Unavailable as error:
        logger.warning(
            "RUNNING ON A SYNTHETIC GRAPH, whose scores say nothing about %s, for want of the %s",
            DEFAULT_DATASET,
            error,
        )
        grid = grid.on(STAND_IN)
        return grid, load_graphs(grid, sources)


def runs(grid: Grid, graphs: dict[str, GraphData]) -> list[Run]:
    """Runs that share data are neighbours, so a worker seldom needs another graph."""
    axes = product(grid.setups, grid.clients, grid.noise, grid.seeds, grid.methods)
    return [Run(place[0], graphs[place[0].dataset.item].digest, *place[1:]) for place in axes]


def prepare(runs: Sequence[Run], graphs: dict[str, GraphData], save: bool = False) -> list[Job]:
    """Draws each partition, split and noise once, for all the methods that meet on it."""
    layouts: dict[object, Layout] = {}
    scenarios: dict[object, Scenario] = {}
    jobs = []
    for run in runs:
        setup, graph = run.setup, graphs[run.setup.dataset.item]
        place = run.setup.dataset.item, run.clients, run.seed
        if place not in layouts:
            with blame(f"partition {setup.partition.item} of {run.setup.dataset.item}"):
                partitioner = setup.partition.plugin
                layouts[place] = draw_layout(graph, partitioner, run.clients, setup.split, run.seed)
        if (place, run.noise.item) not in scenarios:
            with blame(f"noise {run.noise.item} on {run.setup.dataset.item}"):
                scenarios[place, run.noise.item] = draw_scenario(
                    graph,
                    layouts[place],
                    run.noise.plugin,
                    run.seed,
                    setup.settings.val_noise == "same",
                )
        jobs.append(Job(run, scenarios[place, run.noise.item], save))
    return jobs
