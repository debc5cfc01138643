"""From runs to their data: graphs, partitions, splits and noise, each made once."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..data.arrays import array_digest
from ..data.dataset import load
from ..data.graph_data import GraphData
from ..data.scenario import Layout, Scenario, draw_layout, draw_scenario
from ..data.sources import Sources, Unavailable
from ..plugins.choice import Choice
from ..plugins.faults import blame
from ..results.record import Row
from .grid import DEFAULT_DATASET, Grid
from .job import Job
from .runs import Run
from .settings import Setup

STAND_IN = "synthetic"
DEFAULT_PATIENCE = 8
"""Seconds to wait for a data set that the user did not ask for by name."""

logger = logging.getLogger("fedbench")


class Planner:
    def __init__(self, sources: Sources, device: str = "cpu") -> None:
        self.sources, self.device = sources, device
        self._graphs: dict[object, GraphData] = {}
        self._layouts: dict[object, Layout] = {}
        self._scenarios: dict[object, Scenario] = {}

    def graph(self, setup: Setup, sources: Sources | None = None) -> GraphData:
        dataset, settings = setup.dataset, setup.settings
        key = _named(dataset), settings.component, settings.features
        if key not in self._graphs:
            with blame(f"data set {dataset.item}"):
                graph = load(dataset.plugin, sources or self.sources)
                if settings.component == "largest":
                    graph = graph.largest_component()
                self._graphs[key] = graph.scaled(settings.features)
        return self._graphs[key]

    def with_default_data(self, grid: Grid) -> Grid:
        """For a user who named no data set: the default one if it can be had, else a stand-in."""
        try:
            self.graph(grid.setups[0], replace(self.sources, patience=DEFAULT_PATIENCE))
        except Unavailable as error:
            logger.warning(
                "RUNNING ON A SYNTHETIC GRAPH, whose scores say nothing about %s, for want of "
                "the %s",
                DEFAULT_DATASET,
                error,
            )
            return grid.on(STAND_IN)
        return grid

    def keyed(self, runs: Iterable[Run]) -> list[Run]:
        """Each run once, with its data's hash."""
        loaded = (replace(run, data_hash=self.graph(run.setup).digest) for run in runs)
        return list({run.key: run for run in loaded}.values())

    def scenario(self, run: Run) -> Scenario:
        setup, graph = run.setup, self.graph(run.setup)
        place = id(graph), _named(setup.partition), setup.split, run.clients, run.seed
        if place not in self._layouts:
            with blame(f"partition {setup.partition.item} of {setup.dataset.item}"):
                partitioner = setup.partition.plugin
                layout = draw_layout(graph, partitioner, run.clients, setup.split, run.seed)
            self._layouts[place] = layout
        key = place, _named(run.noise), setup.settings.val_noise
        if key not in self._scenarios:
            with blame(f"noise {run.noise.item} on {setup.dataset.item}"):
                noisy_validation = setup.settings.val_noise == "same"
                self._scenarios[key] = draw_scenario(
                    graph, self._layouts[place], run.noise.plugin, run.seed, noisy_validation
                )
        return self._scenarios[key]

    def job(self, run: Run, save: bool = False) -> Job:
        scenario, setup = self.scenario(run), run.setup
        rate = scenario.noise_rate()
        row = Row(
            **run.columns(),
            status="failed",
            noise_rate=None if rate is None else round(rate, 6),
            hidden_classes=scenario.noise.hides_classes(),
            partition_hash=scenario.layout.digest,
            noise_hash=array_digest(scenario.observed),
        )
        method = run.method.changed(run.chosen or {})
        return Job(
            row, method, setup.backbone, setup.training, setup.settings, scenario, save, self.device
        )


def _named(choice: Choice[Any]) -> object:
    return choice.item, choice.code, tuple(choice.identity.items())
