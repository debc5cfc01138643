"""One round with 10 clients, scoring included, on one thread."""

from itertools import count
from statistics import median
from timeit import timeit

import pytest

from fedbench.running.devices import one_thread
from fedbench.testing.federations import small_job
from helpers import real_graph
from our_loop import our_round
from plain_pyg import plain_round

ROUNDS = {"cora": 100, "pubmed": 50, "cs": 20, "physics": 14, "photo": 40, "tolokers": 30}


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
    ours, plain = benchmark.stats["median"], median(plain_times)
    figures = {"ms": 1000 * ours, "plain ms": 1000 * plain, "ratio": plain / ours}
    note("A FedAvg round", dataset, figures)
