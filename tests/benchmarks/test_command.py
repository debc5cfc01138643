"""The whole command: workers, start-up, a finished grid, and large graphs."""

import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from timeit import timeit

import psutil
import pytest

from fedbench.data.sources import Sources
from fedbench.planning.grid import Grid
from fedbench.planning.planner import Planner
from fedbench.results.store import Store
from fedbench.running.execute import execute
from fedbench.testing.federations import small_job
from helpers import command, real_graph, started, table

LARGE = "synthetic:features=128:degree=14:classes=40:density=1"


def run(line, out):
    command("run", *line.split(), "--out", out, check=True)


def peak_gigabytes(line, out):
    """Of the command and its workers together, with pages that they share counted once."""
    process, peak = started("run", *line.split(), "--out", out, stdout=subprocess.DEVNULL), 0
    parent = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        time.sleep(0.1)
    assert process.returncode == 0
    return peak / 1e9


def test_two_workers(benchmark, note, tmp_path):
    real_graph("cora")
    grid = "--protocol robust --methods fedavg --noise none,uniform:0.2,0.4,0.6 --seeds 10"
    one = timeit(lambda: run(f"{grid} --jobs 1", tmp_path / "one"), number=1)
    benchmark.pedantic(run, [f"{grid} --jobs 2", tmp_path / "two"])
    two = benchmark.stats["median"]
    note("The command", "40 runs, two workers", {"s": two, "one worker s": one, "ratio": one / two})


def test_help(benchmark, note):
    benchmark.pedantic(command, ["--help"], {"check": True}, rounds=5)
    note("The command", "--help", {"s": benchmark.stats["median"]})


def test_a_finished_grid(benchmark, note, tmp_path):
    """Its records are copies of one whole run's, since only their size matters."""
    real_graph("cora")
    methods = "aura,coteaching,fedavg,fedcorr,feddc,fednoro,fedprox,gce,median,ripple"
    grid = {"methods": methods, "noise": "none,uniform:0.1,0.2,0.3,0.4,0.5,pair:0.1,0.2,0.3,0.4"}
    record = execute(small_job("aura", datasets="cora", clients=10, rounds=100))
    store = Store(tmp_path)
    store.open_for_writing()
    for each in Planner(Sources.from_environment()).keyed(Grid.parse(**grid, seeds=20).runs()):
        store.save(replace(record, row=replace(record.row, **each.columns())))
    line = "--methods {methods} --noise {noise} --seeds 20".format(**grid)
    benchmark.pedantic(run, [line, tmp_path], rounds=3, warmup_rounds=1)
    assert {row["seconds"] for row in table(tmp_path)} == {str(record.row.seconds)}
    note("The command", "2,000 finished runs", {"s": benchmark.stats["median"]})


@pytest.mark.parametrize("nodes", [17_000, 170_000, 1_700_000])
def test_large_graphs(benchmark, note, tmp_path, nodes):
    line = f"--methods fedavg --datasets {LARGE}:nodes={nodes} --seeds 1 --rounds 3"
    peak = benchmark.pedantic(peak_gigabytes, [f"{line} --protocol robust", tmp_path])
    runs = {f"{row['method']} s": float(row["seconds"]) for row in table(tmp_path)}
    note("Three rounds", f"{nodes:,} nodes", {"GB": peak, "s": benchmark.stats["median"]} | runs)


def test_one_large_fedaux_client(benchmark, note, tmp_path):
    line = f"--methods fedaux --datasets {LARGE}:nodes=35000 --protocol personalized --clients 1"
    peak = benchmark.pedantic(peak_gigabytes, [f"{line} --seeds 1 --rounds 3", tmp_path])
    note("Three rounds", "one FedAux client of 35,000", {"GB": peak})


def test_many_clients(benchmark, note, tmp_path):
    real_graph("pubmed")
    line = "--methods fedavg --datasets pubmed --clients 10,100,250,500 --seeds 1 --rounds 10"
    benchmark.pedantic(run, [f"{line} --protocol robust --jobs 1", tmp_path])
    for row in table(tmp_path):
        each = 1000 * float(row["seconds"]) / 10 / int(row["clients"])
        note("FedAvg on PubMed", f"{row['clients']} clients", {"ms a client and round": each})
