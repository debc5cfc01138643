"""What sampling pairs does to a score: validation accuracy at `uniform:0.3`, seed by seed."""

from statistics import fmean, stdev

import pytest

from fedbench.running.execute import execute
from fedbench.testing.federations import small_job
from helpers import real_graph

SEEDS, ROUNDS = range(100, 103), {"cora": 100, "pubmed": 30}
NEIGHBOURS, FGSSL = "fedbench_methods._shared.neighbours", "fedbench_methods.standard.fgssl"
# The graph, the method with a sample, and with more pairs. The last three sample only on clients
# far larger than Cora's, so their limits are lowered to about a quarter of what a client has.
CASES = [
    ("cora", "crgnn", "crgnn:sample=4096", {}),
    ("cora", "fedrgl", "fedrgl:sample=4096", {}),
    ("pubmed", "crgnn", "crgnn:sample=1024", {}),
    ("pubmed", "fedrgl", "fedrgl:sample=1024", {}),
    ("pubmed", "fggp", "fggp:sample=4096", {}),
    ("cora", "aura:sample=64", "aura", {}),
    ("cora", "rtgnn", "rtgnn", {f"{NEIGHBOURS}.MOST_TARGETS": 54, f"{NEIGHBOURS}.BLOCK": 8}),
    ("cora", "fgssl", "fgssl", {f"{FGSSL}.MOST_NODES": 14}),
]


def scores(method, dataset):
    options = {
        "datasets": dataset,
        "clients": 10,
        "noise": "uniform:0.3",
        "rounds": ROUNDS[dataset],
    }
    return [execute(small_job(method, seed, **options)).row.val_score_clean for seed in SEEDS]


@pytest.mark.parametrize(("dataset", "sampled", "whole", "limits"), CASES, ids=str)
def test_sampled_pairs(benchmark, note, monkeypatch, dataset, sampled, whole, limits):
    real_graph(dataset)
    before = scores(whole, dataset)
    for target, limit in limits.items():
        monkeypatch.setattr(target, limit)
    after = benchmark.pedantic(scores, [sampled, dataset])
    figures = {"sampled": fmean(after), "more pairs": fmean(before), "spread": stdev(before)}
    note("Sampled pairs", f"{sampled}, {dataset}", figures)
