"""One FedAvg round with 10 clients, scoring included, on one thread."""

from itertools import count
from statistics import median
from timeit import timeit

import pytest

from bare_loop import BareFedAvg
from fedbench.federation.holdings import hand_out, held_nodes
from fedbench.federation.scoring import Scorer
from fedbench.federation.simulation import Federation, one_thread
from fedbench.testing.federations import small_job
from helpers import real_graph
from plain_pyg import PlainFedAvg, PlainGCN

ROUNDS = {"cora": 100, "pubmed": 50, "cs": 20, "physics": 14, "photo": 40, "tolokers": 30}


def federation_of(job):
    backbone, training = job.backbone.plugin, job.settings.training
    return Federation(job.method.plugin, hand_out(job.scenario, set()), backbone, training, 0)


def our_round(job):
    scenario, federation = job.scenario, federation_of(job)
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
    job, turns = small_job("fedavg", datasets=dataset, clients=10), count()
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
