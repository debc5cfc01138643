"""What several test files share."""

import os
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest

from fedbench import GraphData
from fedbench.graphs.dataset import Dataset, load
from fedbench.graphs.sources import Sources, Unavailable
from fedbench.results.record import Row
from fedbench.specs.choice import choose
from fedbench.testing.federations import SMALL_GRAPH

COMMAND = [sys.executable, "-m", "fedbench"]
SMALL = {"datasets": SMALL_GRAPH, "clients": 3, "rounds": 4, "seeds": 1, "progress": False}
SMALL_FLAGS = ["--datasets", SMALL_GRAPH, "--clients", "3", "--rounds", "4"]


def real_graph(name):
    try:
        return load(choose(Dataset, name).plugin, Sources.from_environment())
    except Unavailable:
        reason = f"the real graph {name} is absent: point FEDBENCH_DATA at a folder that has it"
        (pytest.fail if os.environ.get("FEDBENCH_REQUIRE_DATA") else pytest.skip)(reason)


def graph_of(edges, size, classes=2, features=4):
    rng = np.random.default_rng(0)
    return GraphData.from_edges(rng.random((size, features)), edges, np.arange(size) % classes)


def random_edges(size, count, seed=0):
    return np.random.default_rng(seed).integers(size, size=(count, 2))


def command(*words, **options):
    return subprocess.run([*COMMAND, *words], capture_output=True, text=True, **options)


def numbers(record):
    """Everything in a record that must repeat exactly."""
    fields = asdict(record)
    del fields["row"]["seconds"]
    return fields


def scalar(weights):
    """The toy problem's one weight."""
    return weights["v"].item()


def client_scalars(trial):
    return [client.model.v.item() for client in trial.clients]


def row_of(method="fedavg", seed=0, score=70.0, **changes):
    fields = {
        "dataset": "cora",
        "protocol": "robust",
        "clients": 10,
        "noise": "none",
        "status": "ok",
        "metric": "accuracy",
        "marks": [],
        "hidden_classes": False,
        "settings": {"rounds": 100},
        "parameters": {"method": {}, "noise": {}},
        "key": f"{method}{seed}",
        **dict.fromkeys(["fingerprint", "data_hash", "partition_hash", "noise_hash"], "abc"),
    }
    return Row(method=method, seed=seed, score=score, **fields | changes)
