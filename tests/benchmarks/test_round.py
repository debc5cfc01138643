"""One FedAvg round with 10 clients, scoring included, on one thread."""

from itertools import count
from statistics import median
from timeit import timeit

import pytest

from fedbench.federation.holdings import hand_out, held_nodes
from fedbench.federation.scoring import Scorer
from fedbench.federation.simulation import Federation, one_thread
from fedbench.testing.federations import small_job
from helpers import real_graph
from plain_pyg import PlainFedAvg, PlainGCN

ROUNDS = {"cora": 100, "pubmed": 50, "cs": 20, "physics": 14, "photo": 40, "tolokers": 30}


def our_round(job):
    scenario = job.scenario
    backbone, training = job.backbone.plugin, job.settings.training
    federation = Federation(job.method.plugin, hand_out(scenario, set()), backbone, training, 0)
    scorer = Scorer(scenario, held_nodes(scenario, set()), job.settings.metric)

    def one_round():
        federation.run_round()
        scorer.add(federation.predict(federation.scored_weights()))

    return one_round


def plain_round(job):
    graph = job.scenario.graph
    return PlainFedAvg(job.scenario, PlainGCN(graph.features.shape[1], graph.classes)).round


@pytest.mark.parametrize("dataset", ROUNDS)
def test_fedavg_round(benchmark, note, dataset):
    real_graph(dataset)
    job, plain_times, turns = small_job("fedavg", datasets=dataset, clients=10), [], count()

    def now_and_then_a_plain_round():  # in turns, since a machine's speed drifts
        if next(turns) % 5 == 0:
            plain_times.append(timeit(plain, number=1))

    with one_thread():
        ours, plain = our_round(job), plain_round(job)
        plain()
        benchmark.pedantic(
            ours, setup=now_and_then_a_plain_round, rounds=ROUNDS[dataset], warmup_rounds=1
        )
    ours, plain = 1000 * benchmark.stats["median"], 1000 * median(plain_times)
    note("A FedAvg round", dataset, {"ms": ours, "plain ms": plain, "ratio": plain / ours})
