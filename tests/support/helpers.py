"""What several test files share."""

import os
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
import torch

from fedbench import GraphData, Output
from fedbench.experiments.execute import execute
from fedbench.graphs.dataset import Dataset, load
from fedbench.graphs.sources import Sources, Unavailable
from fedbench.results.record import Row
from fedbench.specs.choice import choose
from fedbench.testing import client_data, on_clients
from fedbench.testing.federations import SMALL_GRAPH, small_job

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
        **dict.fromkeys(
            ["fingerprint", "setting_fingerprint", "data_hash", "partition_hash", "noise_hash"],
            "abc",
        ),
    }
    return Row(method=method, seed=seed, score=score, **fields | changes)


def near(expected, places=4):
    """For worked numbers that are given to so many decimal places."""
    return pytest.approx(np.array(expected, dtype=float), abs=0.6 * 10.0**-places + 1e-6)


def same_predictions(a, b, tolerance=0):
    pairs = zip(a.predictions(), b.predictions(), strict=True)
    return all(torch.allclose(one, other, rtol=0, atol=tolerance) for one, other in pairs)


def holds(model, weights, prefix, tolerance=0):
    """Whether the part of `model` under `prefix` is `weights`."""
    return all(
        torch.allclose(model[prefix + k], v, rtol=0, atol=tolerance) for k, v in weights.items()
    )


def client_with(method, y, classes=2, edges=(), size=None, **settings):
    """One client whose first nodes train with the labels `y`."""
    data = client_data(torch.eye(size or len(y)), edges, dict(enumerate(y)), classes)
    return on_clients(method, [data], **settings).clients[0]


def output(logits, hidden=None):
    logits = torch.as_tensor(logits, dtype=torch.float32)
    return Output(
        logits, logits if hidden is None else torch.as_tensor(hidden, dtype=torch.float32)
    )


def logs(probabilities):
    return torch.tensor(probabilities).log()


def server_with(method, sizes, **settings):
    """A server whose clients have so many training nodes."""
    clients = [client_data(torch.ones(n, 2), [], dict.fromkeys(range(n), 0)) for n in sizes]
    return on_clients(method, clients, **settings).server


def densely_smoothed(rows, scores, sigma):
    """FedAux's kernel as its paper writes it."""
    kernel = torch.exp(-(((scores[:, None] - scores) / sigma) ** 2))
    return kernel @ rows / kernel.sum(dim=1, keepdim=True)


NO_DROPOUT = {"backbone": "gcn:dropout=0"}
# Six alike clients, two of which have mostly wrong labels.
TWO_BAD_CLIENTS = {
    "datasets": "synthetic:nodes=1200:features=64:classes=3:density=0.4",
    "clients": 6,
    "partition": "random",
    "noise": "uniform:0.9:clients=0.34",
}


def bad_clients():
    scenario = small_job("fedavg", **TWO_BAD_CLIENTS).scenario
    return {
        client for client, nodes in enumerate(scenario.layout.parts) if scenario.noise_rate(nodes)
    }


def flag_lift(method, **options):
    """How much likelier a flagged label is to be wrong than any training label."""
    many_labels = TWO_BAD_CLIENTS["datasets"]  # too many to memorise at once
    row = execute(small_job(method, datasets=many_labels, noise="uniform:0.3", **options)).row
    return row.node_flag_precision / (100 * row.noise_rate)
