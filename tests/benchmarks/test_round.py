"""One FedAvg round with 10 clients, scoring included, on one thread."""

from itertools import count
from statistics import median
from timeit import timeit

import pytest

from bare_loop import BareFedAvg
from fedbench.running.devices import one_thread
from fedbench.testing.federations import small_job
from helpers import real_graph
from our_loop import federation_of, our_round
from plain_pyg import PlainFedAvg, PlainGCN

ROUNDS = {"cora": 100, "pubmed": 50, "cs": 20, "physics": 14, "photo": 40, "tolokers": 30}


def plain_round(job):
    graph = job.scenario.graph
    return PlainFedAvg(job.scenario, PlainGCN(graph.features.shape[1], graph.classes)).round


@pytest.mark.parametrize("dataset", ROUNDS)
def test_fedavg_round(benchmark, note, dataset):
    real_graph(dataset)
    job, turns = small_job("fedavg", protocol="robust", datasets=dataset, clients=10), count()
    plain_times, bare_times = [], []

    def the_others():  # in turns, since a machine's speed drifts
        if next(turns) % 5 == 0:
            plain_times.append(timeit(plain, number=1))
        bare_times.append(timeit(bare, number=1))

    with one_thread():
        ours, plain, bare = our_round(job), plain_round(job), BareFedAvg(federation_of(job)).round
        plain()
        benchmark.pedantic(ours, setup=the_others, rounds=ROUNDS[dataset], warmup_rounds=1)
    ours, plain, bare = benchmark.stats["median"], median(plain_times), median(bare_times)
    figures = {"ms": 1000 * ours, "plain ms": 1000 * plain, "ratio": plain / ours}
    note("A FedAvg round", dataset, figures | {"bare ms": 1000 * bare, "bare ratio": plain / bare})
