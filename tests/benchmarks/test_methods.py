"""Each method's time and memory beside FedAvg's, with 10 clients on one thread."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache

import psutil
import pytest

from fedbench import Method
from fedbench.experiments.execute import execute
from fedbench.specs import registry
from fedbench.specs.choice import choose
from fedbench.specs.plugin import Kind
from fedbench.testing.federations import small_job
from helpers import real_graph

TIMED_ROUNDS, WHOLE_RUN = 10, 100
METHODS = [(name, "robust") for name in registry.installed(Kind.METHODS)]
METHODS += [("fedaux", "personalized"), ("fedpub", "personalized")]


@cache
def fedavg_job(dataset, protocol):
    real_graph(dataset)
    for name in ("aura", "fednoro", "ripple"):  # their libraries must not count as a run's memory
        execute(small_job(name))
    options = {"clients": 10, "rounds": TIMED_ROUNDS, "noise": "uniform:0.3", "protocol": protocol}
    return small_job("fedavg", datasets=dataset, **options)


def cost(name, dataset, protocol):
    """A whole run's seconds, from its set-up and some rounds, and the megabytes that it adds."""
    job, ends = replace(fedavg_job(dataset, protocol), method=choose(Method, name)), []
    before = psutil.Process().memory_info().rss
    seconds = execute(job, lambda *_: ends.append(time.perf_counter())).row.seconds
    later_rounds = (WHOLE_RUN - TIMED_ROUNDS) * (ends[-1] - ends[0]) / (TIMED_ROUNDS - 1)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds + later_rounds, (peak - before) / 2**20


def in_a_fork(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(cost, *arguments).result()


@pytest.mark.skipif(not psutil.LINUX, reason="peak memory is read as Linux reports it")
@pytest.mark.parametrize(("name", "protocol"), METHODS)
@pytest.mark.parametrize("dataset", ["cora", "pubmed"])
def test_method(benchmark, note, dataset, name, protocol):
    fedavg_job(dataset, protocol)
    base_seconds, base_memory = in_a_fork("fedavg", dataset, protocol)
    seconds, memory = benchmark.pedantic(in_a_fork, [name, dataset, protocol])
    figures = {"time": seconds / base_seconds, "memory": memory / base_memory, "MB": round(memory)}
    note(f"Methods under {protocol}", name, {f"{dataset} {k}": v for k, v in figures.items()})
