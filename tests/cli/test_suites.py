import shutil

import pytest

from fedbench.results.locate import shipped
from fedbench.testing.federations import SMALL_GRAPH
from helpers import invoke, table

SUITE = f"""
title = "A paper"
order = ["local", "FedProx:mu=1.0"]
datasets = "{SMALL_GRAPH}"
clients = 3
seeds = 1

[labels]
"fedprox:1" = "Strong FedProx"

[[grid]]
methods = ["fedprox:mu=1", "local"]
noise = ["pair:0.1", 0.2]
rounds = [1, 2]

[[grid]]  # with files beside the suite
methods = "mine.py:Mine"
noise = "matrix:t.csv"
Local-Steps = 1
rounds = 1
"""


@pytest.fixture
def suite(here):
    (here / "paper").mkdir()
    (here / "paper" / "mine.py").write_text("import fedbench\nclass Mine(fedbench.Method): ...")
    (here / "paper" / "t.csv").write_text("0.9,0.1,0\n0,1,0\n0,0,1")
    (here / "paper" / "suite.toml").write_text(SUITE)
    return here / "paper" / "suite.toml"


def test_lists_labels_order_and_paths(here, suite, in_process):
    result = invoke("run --suite paper/suite.toml")
    assert (result.exit_code, len(in_process)) == (0, 9)
    for text in (result.stdout, invoke("report results").stdout):
        assert text.startswith("# A paper")
        assert text.index("| local") < text.index("| Strong FedProx")
        assert "noise pair:0.2, 3 clients, rounds 2" in text
    assert "9 of 9 runs are already" in invoke("run --suite results").stderr
    assert invoke("check results --sample 3").exit_code == 0


def test_flags_replace_a_suites_values_and_add_methods(suite, in_process):
    invoke("run --suite paper --rounds 3 --noise none --methods fedavg")
    assert {(row.noise, row.settings["rounds"]) for row in in_process} == {("none", 3)}
    assert sorted(row.method for row in in_process) == [
        "fedavg",
        "fedavg",
        "fedprox:mu=1",
        "local",
        "mine.py:Mine",
    ]


def test_a_suite_that_is_run_in_its_own_folder_keeps_its_text(suite, in_process):
    suite.write_text(SUITE.replace("FedProx:mu=1.0", "fedprox:mu=1").replace("prox:1", "prox:mu=1"))
    before = suite.read_text()
    assert invoke("run --suite paper --out paper").exit_code == 0
    assert suite.read_text() == before
    invoke(f"run --methods fedavg --datasets {SMALL_GRAPH} --rounds 1 --seeds 1 --out paper")
    assert "10 of 10 runs are already" in invoke("run --suite paper --out paper").stderr
    assert "# with files beside the suite\n" in suite.read_text()


def test_a_part_of_a_suite_adds_no_grid_to_its_own_folder(suite, in_process):
    text = f'methods = "fedavg"\ndatasets = "{SMALL_GRAPH}"\nrounds = 1\nseeds = 2\n'
    suite.write_text(text)
    assert invoke("run --suite paper --seeds 1 --out paper").exit_code == 0
    assert suite.read_text() == text
    assert invoke("run --suite paper --seeds 3 --out paper").exit_code == 0
    assert "3 of 3 runs are already" in invoke("run --suite paper --out paper").stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_suite_saved_on_windows(suite, encoding):
    suite.write_bytes(SUITE.replace("A paper", "Café").replace("\n", "\r\n").encode(encoding))
    assert len(invoke("run --suite paper --dry-run").stdout.splitlines()) == 9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rounds = 1", "ronuds = 1", "unknown key 'ronuds'. Did you mean 'rounds'?"),
        ("title =", "titel =", "Did you mean 'title'?"),
        ("[[grid]]  #", "[[grids]]  #", "Did you mean 'grid'?"),
        ("rounds = 1", "tolerance = 1", "belongs to the whole suite"),
        ("rounds = 1", "rounds = []", "rounds is an empty list"),
        ("rounds = 1", "rounds = [1, 'many']", "rounds must be a number"),
        ("rounds = 1", "rounds = 1,5", "not valid TOML"),
        ("rounds = 1", "local_steps = 2", "given twice"),
        ('"fedprox:1" =', '"fedprux" =', "Did you mean 'fedprox'?"),
        ('"A paper"', "3", 'Write title = "Text"'),
        ("clients = 3", "clients = {a = 1}", "clients must be a number"),
        ("clients = 3", "clients = 2026-01-01", "clients must be a number"),
        ('methods = "mine.py:Mine"', "", "no method was given"),
    ],
)
def test_a_fault_is_named(here, suite, old, new, message):
    suite.write_text(SUITE.replace(old, new))
    result = invoke("run --suite paper")
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert "suite.toml" in result.stderr
    assert not (here / "results").exists()


def test_a_method_joins_a_published_board_and_only_it_trains(here, in_process):
    published = table(shipped()["ci"])
    assert invoke("run --suite ci --methods fedavg:lr=0.02 --seeds 1").exit_code == 0
    assert [row.method for row in in_process] == ["fedavg:lr=0.02"] * 6
    kept = [row for row in table(here / "results") if row["method"] != "fedavg:lr=0.02"]
    assert kept == [row for row in published if row["seed"] == "0"]


@pytest.fixture
def by_other_code(here):
    """A row of the board `board`, which has no records, and whose code has since changed."""
    shutil.copytree(shipped()["ci"], here / "board")
    csv = here / "board" / "results.csv"
    row = next(row for row in table(here / "board") if row["method"] == "fedavg")
    lines = csv.read_text().splitlines(keepends=True)
    older = (x.replace(row["fingerprint"], "older") if row["key"] in x else x for x in lines)
    csv.write_text("".join(older))
    return row


@pytest.mark.parametrize("flags", ["--out board", "--methods fedavg --task node --out mine"])
def test_a_row_from_other_code_is_trained_again_for_whoever_asks(by_other_code, in_process, flags):
    if "--methods" in flags:
        flags += f" --datasets {by_other_code['dataset']} --noise {by_other_code['noise']}"
    assert invoke(f"run --suite board {flags}").exit_code == 0
    assert by_other_code["key"] in [row.key for row in in_process]


def test_a_boards_rivals_stand_on_their_key_alone(by_other_code, in_process):
    result = invoke("run --suite board --out mine")
    assert in_process == []
    assert "fedavg" in result.stderr.partition("published rows of")[2]
