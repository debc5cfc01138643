"""Scores the same FedAvg models on the clients' graphs, and on the subgraph of the test nodes.

The second is how FGLBenchmark scores a global model. See docs/reproduction.md.
"""

from dataclasses import replace
from statistics import fmean, stdev
from typing import Any

import numpy as np
import torch

from fedbench.data.sources import Sources
from fedbench.data.splits import SplitRole
from fedbench.models.factory import ModelFactory
from fedbench.models.graph import Graph
from fedbench.planning.grid import Grid
from fedbench.planning.job import Job
from fedbench.planning.planner import Planner
from fedbench.running.execute import execute

SET_UPS: dict[str, dict[str, Any]] = {
    "robust": {},
    "FGLBenchmark's defaults": {
        "backbone": "gcn:layers=3:dropout=0.3",
        "rounds": 50,
        "local_steps": 5,
        "lr": 0.005,
        "weight_decay": 0.0004,
        "split_within": "graph",
    },
}


def accuracies(job: Job) -> tuple[float, float]:
    """Return the selected model's test accuracy on the clients' graphs, and on the test nodes'."""
    record = execute(replace(job, save=True))
    assert record.saved
    assert record.row.score
    graph, roles = job.scenario.graph, job.scenario.layout.roles
    sizes = graph.features.shape[1], graph.classes
    model = ModelFactory(job.settings.backbone.plugin, *sizes, seed=0)().eval()
    model.load_state_dict({name: torch.tensor(each) for name, each in record.saved.weights.items()})
    tested = graph.subgraph(np.flatnonzero(roles == SplitRole.TEST))
    predicted = model(Graph.of(tested)).logits.argmax(dim=1).numpy()
    return record.row.score, 100 * float((predicted == tested.labels).mean())


if __name__ == "__main__":
    planner = Planner(Sources.from_environment())
    for name, options in SET_UPS.items():
        grid = Grid.parse(methods="fedavg", datasets="cora", protocol="robust", seeds=5, **options)
        by_seed = [accuracies(planner.job(run)) for run in planner.keyed(grid.runs())]
        ours, theirs = (f"{fmean(x):.1f} ± {stdev(x):.1f}" for x in zip(*by_seed, strict=True))
        print(f"{name}: {ours} on the clients' graphs, and {theirs} on the test nodes' subgraph")
