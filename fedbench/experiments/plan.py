"""From a grid to its runs, and from those to their data."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from ..federation.method import Method
from ..graphs.data import GraphData
from ..graphs.dataset import Dataset, Metric, load
from ..graphs.noise import Noise
from ..graphs.scenario import Layout, Scenario, draw_layout, draw_scenario
from ..graphs.sources import Sources, Unavailable
from ..specs.choice import Choice
from ..specs.faults import blame
from ..specs.fingerprint import ENGINE, digest
from .grid import Grid

DEFAULT_DATASET, STAND_IN = "cora", "synthetic"
DEFAULT_PATIENCE = 8
"""Seconds to wait for a data set that the user did not ask for by name."""

logger = logging.getLogger("fedbench")


@dataclass(frozen=True, eq=False)
class Run:
    grid: Grid
    data_hash: str
    dataset: Choice[Dataset]
    clients: int
    noise: Choice[Noise]
    seed: int
    method: Choice[Method]

    def alone(self) -> "Run":
        """For a worker: without the grid's other plug-ins, whose code it then need not import."""
        grid = replace(self.grid, methods=[], datasets=[], noise=[], seeds=())
        return replace(self, grid=grid)

    @property
    def metric(self) -> Metric:
        return self.grid.settings.metric or self.dataset.plugin.metric

    @property
    def settings(self) -> dict[str, Any]:
        return self.grid.settings.values() | {"metric": self.metric}

    @property
    def choices(self) -> dict[str, Choice[Any]]:
        return {
            "method": self.method,
            "dataset": self.dataset,
            "noise": self.noise,
            "partition": self.grid.partition,
            "backbone": self.grid.backbone,
        }

    @property
    def parameters(self) -> dict[str, Any]:
        return {kind: choice.identity for kind, choice in self.choices.items()}

    @cached_property
    def key(self) -> str:
        """Covers every value that the result depends on."""
        items = [choice.item for choice in self.choices.values()]
        place = [self.grid.protocol, self.data_hash, self.clients, self.seed]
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
    for dataset in grid.datasets:
        with blame(f"data set {dataset.item}"):
            graph = load(dataset.plugin, sources)
            if grid.settings.component == "largest":
                graph = graph.largest_component()
            graphs[dataset.item] = graph.scaled(grid.settings.features)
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
    axes = product(grid.datasets, grid.clients, grid.noise, grid.seeds, grid.methods)
    return [Run(grid, graphs[place[0].item].digest, *place) for place in axes]


def prepare(runs: Sequence[Run], graphs: dict[str, GraphData], save: bool = False) -> list[Job]:
    """Draws each partition, split and noise once, for all the methods that meet on it."""
    layouts: dict[object, Layout] = {}
    scenarios: dict[object, Scenario] = {}
    jobs = []
    for run in runs:
        grid, graph = run.grid, graphs[run.dataset.item]
        place = run.dataset.item, run.clients, run.seed
        if place not in layouts:
            with blame(f"partition {grid.partition.item} of {run.dataset.item}"):
                partitioner = grid.partition.plugin
                layouts[place] = draw_layout(graph, partitioner, run.clients, grid.split, run.seed)
        if (place, run.noise.item) not in scenarios:
            with blame(f"noise {run.noise.item} on {run.dataset.item}"):
                scenarios[place, run.noise.item] = draw_scenario(
                    graph,
                    layouts[place],
                    run.noise.plugin,
                    run.seed,
                    grid.settings.val_noise == "same",
                )
        jobs.append(Job(run, scenarios[place, run.noise.item], save))
    return jobs
