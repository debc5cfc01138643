"""Each method's time and memory beside FedAvg's, with 10 clients on one thread."""

import ctypes
import multiprocessing
import platform
import re
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean

import pytest

from fedbench import Method
from fedbench.plugins import registry
from fedbench.plugins.choice import choose
from fedbench.plugins.plugin import Kind
from fedbench.running.devices import one_thread
from fedbench.running.execute import execute
from fedbench.testing.federations import small_job
from helpers import real_graph
from our_loop import our_round

TIMED_ROUNDS, WHOLE_RUN = {"cora": 20, "pubmed": 10}, 100
METHODS = [(name, "robust") for name in registry.installed(Kind.METHODS)]
METHODS += [("fedaux", "personalized"), ("fedpub", "personalized")]


@cache
def fedavg_job(dataset, protocol):
    real_graph(dataset)
    for name in ("aura", "fednoro", "ripple"):  # their libraries must not count as a run's memory
        execute(small_job(name))
    options = {"clients": 10, "noise": "uniform:0.3", "protocol": protocol}
    return small_job("fedavg", datasets=dataset, rounds=TIMED_ROUNDS[dataset], **options)


def peak_megabytes():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def forget_the_peak():
    ctypes.CDLL(None).malloc_trim(0)  # or the run would fit into memory that is held but free
    Path("/proc/self/clear_refs").write_text("5")


def cost(name, dataset, protocol):
    """A whole run's time over FedAvg's, from its set-up and some rounds, and the MB it adds."""
    job, starts, ends = fedavg_job(dataset, protocol), [], []

    def fedavg_takes_a_turn(*_):  # since a machine's speed drifts
        starts.append(time.perf_counter())
        fedavg_round()
        ends.append(time.perf_counter())

    with one_thread():
        fedavg_round = our_round(job)
        fedavg_round()
    forget_the_peak()
    before = peak_megabytes()
    seconds = execute(replace(job, method=choose(Method, name)), fedavg_takes_a_turn).row.seconds
    turns = [end - start for start, end in zip(starts, ends, strict=True)]
    rounds = [start - end for start, end in zip(starts[1:], ends[:-1], strict=True)]
    whole_run = seconds - sum(turns) + (WHOLE_RUN - len(turns)) * fmean(rounds)
    return whole_run / (WHOLE_RUN * fmean(turns)), peak_megabytes() - before


@cache
def in_a_fork(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(cost, *arguments).result()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc and Linux's /proc")
@pytest.mark.parametrize(("name", "protocol"), METHODS)
@pytest.mark.parametrize("dataset", TIMED_ROUNDS)
def test_method(benchmark, note, dataset, name, protocol):
    fedavg_job(dataset, protocol)
    _, base_memory = in_a_fork("fedavg", dataset, protocol)
    ratio, memory = benchmark.pedantic(in_a_fork, [name, dataset, protocol])
    figures = {"time": ratio, "memory": memory / base_memory, "MB": round(memory)}
    note(f"Methods under {protocol}", name, {f"{dataset} {k}": v for k, v in figures.items()})
