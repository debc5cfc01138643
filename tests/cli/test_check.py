import shutil
from dataclasses import replace

import numpy as np
import pytest

from fedbench.results.results_csv import read_csv, to_csv
from helpers import SMALL_FLAGS, command, invoke, table

MINE = """
from fedbench import Client, Method, squared_distance

class Pulled(Client):
    def loss(self, out):
        return super().loss(out) + 1.5 * squared_distance(self.model, self.received)

class Mine(Method):
    client = Pulled
"""


@pytest.fixture
def board(here, in_process):
    (here / "mine.py").write_text(MINE)
    invoke("run --methods fedavg,mine.py:Mine --noise pair:0.2 --seeds 2", *SMALL_FLAGS)
    in_process.clear()
    return here / "results"


def edit(board, **changes):
    """Changes FedAvg's rows; a function is applied to the old value."""
    rows = [
        replace(row, **{k: v(getattr(row, k)) if callable(v) else v for k, v in changes.items()})
        if row.method == "fedavg"
        else row
        for row in read_csv(board / "results.csv")
    ]
    (board / "results.csv").write_text(to_csv(rows))


def verdicts(result):
    lines = [line.split("|") for line in result.stdout.splitlines() if line.startswith("| ")]
    return {cells[1].strip(): (cells[5].strip(), cells[6].strip()) for cells in lines[1:]}


@pytest.mark.thorough
def test_a_broken_method_fails_the_real_command(here, board):
    (here / "mine.py").write_text(MINE.replace("1.5", "0"))
    before, result = table(board), command("check", "results", "--jobs", "1")
    assert result.returncode == 1
    assert verdicts(result) == {"fedavg": ("ok", ""), "mine.py:Mine": ("MOVED", "plug-in")}
    assert table(board) == before


@pytest.mark.parametrize("has_records", [True, False])
def test_update_accepts_new_figures_and_adds_missing_ones(here, board, has_records):
    if not has_records:
        shutil.rmtree(board / "runs")
    (here / "mine.py").write_text(MINE.replace("1.5", "0"))
    (board / "results.csv").write_text(to_csv(read_csv(board / "results.csv")[1:]))
    result = invoke("check results")
    assert (result.exit_code, "Missing: fedavg on" in result.stdout) == (1, True)
    assert invoke("check results --update").exit_code == 0
    assert invoke("check results --tolerance 0").exit_code == 0
    assert (len(table(board)), (board / "runs").exists()) == (4, has_records)


@pytest.mark.parametrize("column", ["score", "score_last"])
@pytest.mark.parametrize(("shift", "status"), [(2.01, 1), (-2.01, 1), (1.99, 0)])
def test_a_move_either_way_beyond_the_tolerance_fails(board, column, shift, status):
    edit(board, **{column: lambda old: old + shift})
    assert invoke("check results").exit_code == status


def test_moves_of_two_seeds_do_not_cancel_and_the_board_sets_the_tolerance(board):
    shifts = iter([1, -1])
    edit(board, score=lambda old: old + next(shifts))
    (board / "suite.toml").write_text("tolerance = 0.5\n" + (board / "suite.toml").read_text())
    assert invoke("check results").exit_code == 1
    assert invoke("check results --tolerance 1").exit_code == 0


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"data_hash": "x"}, "data"),
        ({"partition_hash": "x", "noise_hash": "x"}, "partition, noise"),
        ({"versions": lambda old: old | {"engine": "0"}}, "engine"),
        ({"versions": lambda old: old | {"torch": "1.0"}}, "libraries"),
    ],
)
def test_it_says_what_changed(board, changes, named):
    edit(board, **changes)
    assert verdicts(invoke("check results"))["fedavg"] == ("ok", named)


def test_a_sample_is_repeatable_and_spread_over_methods(board, in_process):
    for _ in range(2):
        assert invoke("check results --sample 2").exit_code == 0
    assert [row.key for row in in_process[:2]] == [row.key for row in in_process[2:]]
    assert len({row.method for row in in_process}) == 2


def test_results_csv_alone_is_enough_and_a_lost_method_is_missing(here, board):
    (here / "bare").mkdir()
    shutil.copy(board / "results.csv", "bare")
    result = invoke("check bare")
    assert (result.exit_code, "which cannot be run" in " ".join(result.stdout.split())) == (1, True)
    shutil.copy("mine.py", "bare")
    assert invoke("check bare").exit_code == 0


def test_a_run_that_now_fails_is_never_accepted(here, board):
    before = table(board)
    (here / "mine.py").write_text(MINE.replace("1.5", "1 / 0"))
    result = invoke("check results --update")
    assert (result.exit_code, verdicts(result)["mine.py:Mine"][0]) == (1, "NOW FAILED")
    assert table(board) == before


def test_a_missing_data_set_is_never_replaced(here, board, in_process, monkeypatch):
    monkeypatch.setenv("FEDBENCH_CACHE", str(here / "cache"))
    (board / "suite.toml").unlink()
    edit(board, dataset="cora")
    result = invoke("check results --data-dir .")
    assert (result.exit_code, "Put ind.cora.x" in result.stderr, in_process) == (2, True, [])


def test_changed_data_is_named_and_updated(here, in_process):
    def save(seed):
        x = np.random.default_rng(seed).random((90, 3))
        np.savez("g.npz", node_features=x, node_labels=x.argmax(axis=1), edges=[[0, 1]])

    save(0)
    invoke("run --methods fedavg --datasets g.npz --clients 2 --rounds 3 --seeds 1")
    save(1)
    assert "data" in verdicts(invoke("check results --update"))["fedavg"][1]
    assert [row["data_hash"] for row in table(here / "results")] == [in_process[-1].data_hash]


def test_a_method_may_have_a_tolerance_of_its_own(board):
    edit(board, score=lambda old: old + 3)
    suite = (board / "suite.toml").read_text()
    for name, status in (("FedAvg", 0), ("fedprox", 1), ("fedav", 2)):
        (board / "suite.toml").write_text(f"{suite}\n[tolerances]\n{name} = 4\n")
        assert invoke("check results").exit_code == status
    (board / "suite.toml").write_text(f"{suite}\n[tolerances]\nfedavg = 4\n")
    assert invoke("check results --tolerance 2").exit_code == 1
