"""How fast a round would be without some of its work, beside the plain loop on one thread."""

from statistics import median
from timeit import timeit

import pytest
import torch

from bare_loop import BareFedAvg
from fedbench.running.devices import one_thread
from fedbench.testing.federations import small_job
from helpers import real_graph
from our_loop import federation_of, our_round
from plain_pyg import plain_round

TURNS = {"cora": 20, "pubmed": 7, "cs": 7, "physics": 5, "photo": 7}
STRIPPED = {
    "aura": "aura:sample=1",
    "nrgnn": "nrgnn:candidates=0:negatives=0",
    "rtgnn": "rtgnn:candidates=0:negatives=0",
}


def job_of(method, dataset, **options):
    real_graph(dataset)
    return small_job(method, protocol="robust", datasets=dataset, clients=10, rounds=100, **options)


def shares_of_a_plain_round(benchmark, dataset, rounds, repeats):
    """They take turns, since a machine's speed drifts."""
    plain, turns = plain_round(job_of("fedavg", dataset)), []

    def one_turn():
        whole = timeit(plain, number=1)
        turns.append(
            [median(timeit(each, number=1) for _ in range(repeats)) / whole for each in rounds]
        )

    benchmark.pedantic(one_turn, rounds=TURNS[dataset], warmup_rounds=1)
    return [median(shares) for shares in zip(*turns[1:], strict=True)]


def test_the_bare_loop_trains_as_the_engine_does():
    job = small_job("fedavg", protocol="robust")
    bare, federation = BareFedAvg(job), federation_of(job)
    federation.run_round()
    for _ in range(3):
        bare.round()
        federation.run_round()
    torch.testing.assert_close(bare.weights, list(federation.server.weights.values()))


@pytest.mark.parametrize("dataset", TURNS)
def test_fedavg_without_the_engine(benchmark, note, dataset):
    job = job_of("fedavg", dataset)
    with one_thread():
        rounds = our_round(job), BareFedAvg(job).round
        ours, bare = shares_of_a_plain_round(benchmark, dataset, rounds, repeats=3)
    note("FedAvg's limit", dataset, {"ratio": 1 / ours, "kernels alone": 1 / bare})


@pytest.mark.parametrize("dataset", ["cora", "pubmed"])
@pytest.mark.parametrize("method", STRIPPED)
def test_a_dear_method_without_its_pairs(benchmark, note, method, dataset):
    jobs = [job_of(item, dataset, noise="uniform:0.3") for item in (method, STRIPPED[method])]
    with one_thread():
        rounds = list(map(our_round, jobs))
        whole, stripped = shares_of_a_plain_round(benchmark, dataset, rounds, repeats=1)
    note("A dear method's limit", method, {dataset: whole, f"{dataset}, no pairs": stripped})
