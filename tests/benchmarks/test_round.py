"""One round with 10 clients, scoring included, on one thread."""

from itertools import count
from statistics import median
from timeit import timeit

import pytest
import torch

from fedbench.running.devices import one_thread
from fedbench.testing.federations import small_job
from helpers import real_graph
from our_loop import our_round
from plain_pyg import plain_round

ROUNDS = {"cora": 100, "pubmed": 50, "cs": 20, "physics": 14, "photo": 40, "tolokers": 30}
ARITHMETIC = {
    "aten::embedding_bag",
    "aten::_embedding_bag_per_sample_weights_backward",
    "aten::mm",
    "aten::bmm",
    "aten::mv",
    "aten::addmm",
    "aten::baddbmm",
    "aten::_fused_adam_",
}


def profiled(one_round):
    """The share of a round in matrix products and the optimiser's update, and its torch calls."""
    with torch.profiler.profile() as profile:
        for _ in range(3):
            one_round()
    events = [each for each in profile.key_averages() if each.key in ARITHMETIC]
    inside = sum(each.cpu_time_total for each in events) / 3e6
    seconds = median(timeit(one_round, number=1) for _ in range(3))
    calls = sum(is_outermost(event) for event in profile.events()) / 3
    return {"share of arithmetic": inside / seconds, "torch calls": str(round(calls))}


def is_outermost(event):
    parent = event.cpu_parent
    return event.name.startswith("aten::") and not (parent and parent.name.startswith("aten::"))


@pytest.mark.parametrize("dataset", ROUNDS)
def test_fedavg_round(benchmark, note, dataset):
    real_graph(dataset)
    job, turns = small_job("fedavg", protocol="robust", datasets=dataset, clients=10), count()
    plain_times = []

    def plain_takes_a_turn():  # since a machine's speed drifts
        if next(turns) % 5 == 0:
            plain_times.append(timeit(plain, number=1))

    with one_thread():
        ours, plain = our_round(job), plain_round(job)
        plain()
        benchmark.pedantic(ours, setup=plain_takes_a_turn, rounds=ROUNDS[dataset], warmup_rounds=1)
        profile = profiled(ours)
    ours, plain = benchmark.stats["median"], median(plain_times)
    figures = {"ms": 1000 * ours, "plain ms": 1000 * plain, "ratio": plain / ours}
    note("A FedAvg round", dataset, figures | profile)


@pytest.mark.parametrize("dataset", ["cora", "pubmed"])
@pytest.mark.parametrize("method", ["aura", "crgnn", "nrgnn"])
def test_where_a_dear_round_goes(benchmark, note, method, dataset):
    real_graph(dataset)
    job = small_job(method, protocol="robust", datasets=dataset, clients=10, rounds=12)
    with one_thread():
        ours = our_round(job)
        benchmark.pedantic(ours, rounds=3, warmup_rounds=3)
        profile = profiled(ours)
    note("A dear round", f"{method}, {dataset}", {"ms": 1000 * benchmark.stats["median"]} | profile)
