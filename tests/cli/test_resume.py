"""The real command, stopped in every way, and run again."""

import os
import resource
import signal
import subprocess

import psutil
import pytest

from helpers import (
    COMMAND,
    GATED,
    SMALL_FLAGS,
    command,
    invoke,
    is_gone,
    outcomes,
    started,
    table,
    wait_until,
    waiting_at,
)

RUN = ["run", "--methods", "fedavg,./mine.py:Gated", "--seeds", "2", "--jobs", "1", *SMALL_FLAGS]


@pytest.fixture
def gate(here, monkeypatch):
    (here / "mine.py").write_text(GATED)
    monkeypatch.setenv("GATE", str(here / "gate"))
    return here / "gate"


def resumes(here, trained, stored):
    """Whether the same command trains just the rest, and ends with an unbroken run's numbers."""
    assert invoke("", *RUN).exit_code == 0
    assert len(trained) == 4 - stored
    invoke("", *RUN, "--out", "unbroken")
    assert not list(here.rglob("*.tmp"))
    return outcomes(here / "results") == outcomes(here / "unbroken")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_after_the_command_is_stopped(here, gate, in_process, stop):
    gate.touch()
    with started(*RUN) as process:
        wait_until(lambda: waiting_at(gate))
        (waiting,) = waiting_at(gate)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
    wait_until(lambda: all(map(is_gone, workers)))
    assert waiting in workers
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert [row["method"] for row in table(here / "results")] == ["fedavg"]
    assert "| fedavg" in invoke("report results").stdout
    gate.unlink()
    (here / "results" / "runs" / ".fedbench-0.tmp").write_text("half a rec")
    assert resumes(here, in_process, stored=1)


@pytest.mark.thorough
def test_after_a_worker_is_killed(here, gate, in_process):
    gate.touch()
    with started(*RUN, stderr=subprocess.PIPE) as process:
        wait_until(lambda: waiting_at(gate))
        waiting_at(gate)[0].kill()
        gate.unlink()
        assert "the worker process died (signal 9)" in process.communicate()[1]
    assert process.returncode == 1
    assert resumes(here, in_process, stored=3)


@pytest.mark.thorough
def test_after_the_disk_was_full(here, gate, in_process):
    invoke("", *RUN, "--seeds", "1")
    before, _ = table(here / "results"), in_process.clear()

    gate.with_suffix(".pids").unlink()
    gate.touch()
    with started(*RUN, "--methods", "./mine.py:Gated", stderr=subprocess.PIPE) as process:
        wait_until(lambda: waiting_at(gate))
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2000, 2000))
        gate.unlink()
        errors = process.communicate()[1]
    assert (process.returncode, "Traceback" in errors) == (2, False)
    assert "cannot write to the output folder results (File too large)" in errors
    assert table(here / "results") == before
    assert resumes(here, in_process, stored=2)


def test_a_full_temporary_folder_is_named(here, gate):
    result = command(
        *RUN, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000,) * 2)
    )
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "cannot write to the temporary folder" in result.stderr


@pytest.mark.thorough
def test_a_time_limit_ends_one_run_and_never_a_stored_result(here, gate):
    gate.touch()
    result = invoke(
        "", *RUN, "--seeds", "1", "--methods", "./mine.py:Gated,fedavg", "--timeout", "3"
    )
    assert result.exit_code == 1
    assert "stopped by --timeout after 3 seconds" in result.stderr
    assert [row["status"] for row in table(here / "results")] == ["ok", "failed"]
    gate.unlink()
    assert invoke("", *RUN, "--seeds", "1").exit_code == 0
    gate.touch()
    assert invoke("", *RUN, "--seeds", "1", "--force", "--timeout", "0.5").exit_code == 1
    assert [row["status"] for row in table(here / "results")] == ["ok", "ok"]


@pytest.mark.thorough
def test_two_commands_write_to_one_folder_at_once(here, gate):
    gate.touch()
    both = [started(*RUN, "--noise", noise) for noise in ("none", "pair:0.2")]
    wait_until(lambda: len(waiting_at(gate)) == 2)
    gate.unlink()
    assert [process.wait() for process in both] == [0, 0]
    assert len(table(here / "results")) == 8
    assert (here / "results" / "suite.toml").read_text().count("[[grid]]") == 2


LEAKY = """
import psutil, torch
from fedbench import Method, Server

class Heavy(Server):
    def setup(self):
        self.ballast, self.cycle = torch.ones(2_000_000), self
        self.log(trace=torch.rand(20_000))
        worker, command = psutil.Process().parents()[:2]
        print(worker.memory_info().rss, command.memory_info().rss, file=open("rss", "a"))

class Mine(Method):
    server = Heavy
"""


@pytest.mark.thorough
def test_memory_stays_flat_over_60_runs(here):
    (here / "mine.py").write_text(LEAKY)
    flags = [
        "--methods",
        "mine.py:Mine",
        "--seeds",
        "60",
        "--jobs",
        "1",
        "--rounds",
        "1",
        "--partition",
        "random",
    ]
    subprocess.run([*COMMAND, "run", *SMALL_FLAGS, *flags], check=True, capture_output=True)
    lines = [list(map(int, line.split())) for line in (here / "rss").read_text().splitlines()]
    worker, parent = (
        (last - first) / 1e6 for first, last in zip(lines[15], lines[-1], strict=True)
    )
    # Kept records would add 29 MB.
    assert (len(lines), worker < 12, parent < 12) == (60, True, True)


def test_without_a_gpu_cuda_is_refused(here):
    result = command(
        *RUN[:2], "fedavg", "--device", "cuda", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    )
    assert result.returncode == 2
    assert "there is no GPU for --device cuda" in result.stderr
    assert not list(here.iterdir())
