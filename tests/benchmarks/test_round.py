"""One FedAvg round with 10 clients, scoring included, on one thread."""

import pytest

from fedbench.federation.holdings import hand_out, held_nodes
from fedbench.federation.scoring import Scorer
from fedbench.federation.simulation import Federation, one_thread
from fedbench.testing.federations import small_job
from helpers import real_graph
from plain_pyg import PlainFedAvg, PlainGCN

ROUNDS = {"cora": 40, "pubmed": 15, "cs": 8, "physics": 4, "photo": 10, "tolokers": 8}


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


@pytest.mark.parametrize("loop", ["plain PyG", "fedbench"])
@pytest.mark.parametrize("dataset", ROUNDS)
def test_fedavg_round(benchmark, dataset, loop):
    real_graph(dataset)
    job = small_job("fedavg", datasets=dataset, clients=10, rounds=100)
    benchmark.group = dataset
    with one_thread():
        one_round = our_round(job) if loop == "fedbench" else plain_round(job)
        benchmark.pedantic(one_round, rounds=ROUNDS[dataset], warmup_rounds=1)
