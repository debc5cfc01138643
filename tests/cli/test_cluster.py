"""A real Dask scheduler and two workers on the loopback address."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fedbench
from fedbench.plugins import registry
from helpers import (
    GATED,
    SMALL_FLAGS,
    command,
    invoke,
    is_gone,
    outcomes,
    started,
    wait_until,
    waiting_at,
)

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def daemon(folder, *words, **variables):
    env = os.environ | {"GATE": str(folder / "gate")} | variables
    options = {"cwd": folder, "env": env, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*DASK, *words, *LOOPBACK], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(cluster, nanny="--no-nanny", **variables):
    words = ["worker", cluster.address, "--nthreads", "1", nanny, "--local-directory", "."]
    return daemon(cluster.folder, *words, **variables)


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cluster")
    monkeypatch.setenv("GATE", str(folder / "gate"))
    card = folder / "scheduler.json"
    with daemon(folder, "scheduler", "--port", "0", "--scheduler-file", card) as process:
        wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        yield SimpleNamespace(address=address, folder=folder, gate=folder / "gate", process=process)


@pytest.mark.thorough
def test_with_no_shared_files_and_a_killed_worker_the_numbers_are_local_ones(
    here, cluster, in_process
):
    own = here / "own"
    (own / "tools").mkdir(parents=True)
    (own / "tools" / "rates.py").write_text("RATE = 0.05")
    extra = "    lr: float = RATE\n    note: pathlib.Path = None\n"
    check = "self.log(note=len(self.method.note.read_text()))\n        gate ="
    (own / "mine.py").write_text(
        "from tools.rates import RATE" + GATED.replace("gate =", check) + extra
    )
    (own / "note.txt").write_text("abc")
    rng = np.random.default_rng(0)
    edges = rng.integers(200, size=(400, 2))
    np.savez(
        own / "g.npz",
        node_features=rng.random((200, 5)),
        node_labels=np.arange(200) % 3,
        edges=edges,
    )
    run = "run --methods own/mine.py:Gated:note=own/note.txt,scaffold --datasets own/g.npz --save"
    run += " --noise pair:0.2 --clients 3 --rounds 4 --seeds 3"
    invoke(f"{run} --out local")
    cluster.gate.with_suffix(".pids").unlink()

    cluster.gate.touch()
    with ExitStack() as stack:
        process = stack.enter_context(
            started(*run.split(), "--cluster", cluster.address, stderr=subprocess.PIPE)
        )
        stack.callback(process.kill)
        assert any("no worker is up" in line for line in process.stderr)
        shutil.rmtree(own)  # so the workers can only have what the command sends
        workers = [stack.enter_context(worker(cluster)) for _ in range(2)]
        wait_until(lambda: len(waiting_at(cluster.gate)) == 2)
        runners = waiting_at(cluster.gate)
        workers[0].kill()
        cluster.gate.unlink()
        assert process.wait() == 0, process.stderr.read()
        wait_until(lambda: all(map(is_gone, runners)))
    assert outcomes(here / "results") == outcomes(here / "local")
    remote, local = fedbench.load("results"), fedbench.load("local")
    assert remote.curves == local.curves
    assert (remote.saved[0].probabilities == local.saved[0].probabilities).all()


@pytest.mark.thorough
def test_a_worker_with_outdated_is_refused_whenever_it_joins(here, cluster):
    copy = cluster.folder / "other" / "fedbench"
    shutil.copytree(Path(fedbench.__file__).parent, copy, ignore=shutil.ignore_patterns("__py*"))
    with (copy / "federation" / "clock.py").open("a") as file:
        file.write("DRIFT = 1")
    run = ["run", "--methods", "fedavg", *SMALL_FLAGS, "--cluster", cluster.address]
    with started(*run, stderr=subprocess.PIPE) as process:
        assert any("no worker is up" in line for line in process.stderr)
        with worker(cluster, PYTHONPATH=str(copy.parent)):
            late, early = process.communicate()[1], invoke("", *run, "--out", "second")
    assert (process.returncode, early.exit_code) == (2, 2)
    assert all("is refused: its fedbench is other code" in text for text in (late, early.stderr))
    assert not list(here.rglob("*.json"))


@pytest.mark.thorough
def test_a_worker_with_another_plug_in_is_refused_and_ctrl_c_leaves_nothing_running(
    here, cluster, monkeypatch, request
):
    outside = Path(__file__).parents[1] / "compatibility" / "outside"
    monkeypatch.syspath_prepend(outside)
    registry.installed.cache_clear()
    request.addfinalizer(registry.installed.cache_clear)
    copy = shutil.copytree(outside, cluster.folder / "other")
    with (copy / "outside.py").open("a") as file:
        file.write("DRIFT = 1")
    (here / "mine.py").write_text(GATED)
    run = ["run", *SMALL_FLAGS, "--cluster", cluster.address, "--methods"]
    cluster.gate.touch()
    # Under a nanny, as by default, the worker is a daemon process.
    with worker(cluster, "--nanny", PYTHONPATH=str(copy)):
        result = invoke("", *run, "anchored")
        assert result.exit_code == 2
        assert "refused: the code of anchored is not" in result.stderr
        with started(*run, "mine.py:Gated") as process:
            wait_until(lambda: waiting_at(cluster.gate))
            runners = [each for run in waiting_at(cluster.gate) for each in (run, run.parent())]
            process.send_signal(signal.SIGINT)
        assert process.returncode == 130
        wait_until(lambda: all(map(is_gone, runners)))


@pytest.mark.thorough
def test_an_unreachable_scheduler_gives_one_message(here):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        result = command("run", "--methods", "fedavg", *SMALL_FLAGS, "--cluster", address)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "no Dask scheduler answers" in line) == (2, True)
    assert not list(here.iterdir())
