import os
import shlex
import tomllib

import pytest
import torch

import fedbench
from fedbench import Client, Method
from fedbench.running.execute import execute
from fedbench.testing.federations import small_job
from helpers import SMALL, command, numbers, table

CONTRACT = (
    "dataset protocol clients noise method seed status metric score accuracy macro_f1 round "
    "score_clean_val score_last noise_rate bytes_up bytes_down seconds"
)
METHODS = ["aura", "fedavg", "scaffold"]
GRID = SMALL | {"noise": ["none", "pair:0.2"], "seeds": 2, "participation": 0.7}


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    out = tmp_path_factory.mktemp("board")
    return out, fedbench.run(METHODS, out=out, jobs=2, **GRID)


def by_key(results):
    return {record.row.key: numbers(record) for record in results.records}


def test_the_folder_and_the_returned_results(board):
    out, results = board
    rows = table(out)
    assert list(rows[0])[:18] == CONTRACT.split()
    assert len(rows) == len(list(out.glob("runs/*.json"))) == len(results.rows) == 12
    assert {row["key"]: float(row["score"]) for row in rows} == {
        r["key"]: r["score"] for r in results.rows
    }
    assert all(len(curves["test_accuracy"]) == 4 for curves in results.curves)
    assert results.diagnostics[0]["distillation"]["round"] == [2, 3, 4]
    assert tomllib.loads((out / "methods.toml").read_text())["aura"]["departures"]
    assert tomllib.loads((out / "suite.toml").read_text())["grid"][0]["participation"] == 0.7


def test_at_one_seed_all_methods_meet_the_same_data(board):
    draws = {(r["noise"], r["seed"], r["partition_hash"], r["noise_hash"]) for r in board[1].rows}
    assert len(draws) == 4


def test_a_run_is_the_same_in_a_reversed_grid_with_other_jobs_and_alone(board):
    reverse = GRID | {"noise": GRID["noise"][::-1]}
    assert by_key(fedbench.run(METHODS[::-1], out=None, jobs=1, **reverse)) == by_key(board[1])
    alone = execute(small_job("aura", 1, noise="pair:0.2", rounds=4, participation=0.7))
    assert numbers(alone) == by_key(board[1])[alone.row.key]


def test_the_leaderboards_command_asks_for_just_the_stored_runs(board):
    out, _ = board
    before = (out / "leaderboard.md").read_text()
    rerun = command(*shlex.split(before.splitlines()[-1])[1:], cwd=out)
    assert rerun.returncode == 0
    assert "12 of 12 runs are already" in rerun.stderr
    assert (out / "leaderboard.md").read_text() == before


def test_faults_are_recorded_and_the_other_runs_go_on(tmp_path):
    class Faulty(Client):
        def setup(self):
            print("this must not disturb the worker")

        def loss(self, out):
            if self.clock.round < 2:
                return super().loss(out)
            if self.method.fault == "dies":
                os._exit(7)
            if self.method.fault == "raises":
                return torch.ones(2) @ torch.ones(3)
            return super().loss(out) * torch.nan

    class Mine(Method):
        fault: str = ""
        client = Faulty

    methods = [Mine(fault="dies"), Mine(fault="raises"), Mine(), "fedavg"]
    results = fedbench.run(methods, out=tmp_path, jobs=1, **SMALL)
    diverged, dead, raised, sound = (record.row for record in results.records)
    assert [row["status"] for row in results.rows] == ["diverged", "failed", "failed", "ok"]
    assert "worker process died (exit status 7)" in dead.error
    assert "return torch.ones(2) @ torch.ones(3)" in raised.error
    assert "RuntimeError" in results.records[2].traceback
    assert (dead.score, diverged.score_last) == (None, None)
    assert diverged.round <= 2
    assert diverged.score == pytest.approx(results.curves[3]["test_accuracy"][diverged.round - 1])
    assert sound.score_last is not None
    assert len(table(tmp_path)) == 4


@pytest.mark.thorough
def test_an_edit_supersedes_stored_runs_and_undoing_it_brings_them_back(tmp_path):
    def run(rate):
        source = f"from fedbench import Method\nclass Mine(Method):\n    lr: float = {rate}\n"
        (tmp_path / "mine.py").write_text(source)
        (row,) = fedbench.run(f"{tmp_path}/mine.py:Mine", out=tmp_path / "out", **SMALL).rows
        assert [line["key"] for line in table(tmp_path / "out")] == [row["key"]]
        return row

    first = run(0.01)
    assert run(0.5)["fingerprint"] != first["fingerprint"]
    assert run(0.01) == first
    assert "Left out: 1 stored" in (tmp_path / "out" / "leaderboard.md").read_text()
    assert '"../mine.py:Mine"' in (tmp_path / "out" / "suite.toml").read_text()
