"""The shipped boards, and the tables and figures that come from them."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from fedbench.planning.grid import Grid
from fedbench.planning.suites import Suite
from fedbench.reports.statistics import Estimate
from fedbench.results.locate import shipped
from fedbench.results.results_csv import read_csv

ROOT = Path(__file__).parents[2]
TABLES = runpy.run_path(str(ROOT / "scripts/tables.py"))
FIGURES = runpy.run_path(str(ROOT / "scripts/figures.py"))


@pytest.mark.parametrize(
    "page", TABLES["PAGES"], ids=lambda page: f"{page.parent.name}/{page.name}"
)
def test_a_pages_tables_are_those_of_the_boards(page):
    text = page.read_text(encoding="utf-8")
    assert len(TABLES["BLOCK"].findall(text)) == text.count("<!-- table") > 0
    assert TABLES["rewritten"](page) == text, "run make boards"


@pytest.mark.parametrize("board", FIGURES["FIGURES"])
def test_a_boards_figures_were_drawn_from_its_present_results(board):
    sources = set()
    for path in (ROOT / "leaderboards" / board).glob("*.png"):
        with Image.open(path) as image:
            sources.add(image.info[FIGURES["SOURCE"]])
    assert sources == {FIGURES["digest"](board)}, "run make boards"


def test_so_was_the_readmes_figure():
    with Image.open(FIGURES["HEADLINE"]) as image:
        assert image.info[FIGURES["SOURCE"]] == FIGURES["digest"]("label-noise"), "run make boards"


FOLDERS = sorted([*shipped().values(), *TABLES["STUDIES"].iterdir()])


@pytest.mark.parametrize("board", FOLDERS, ids=lambda folder: folder.name)
def test_a_board_holds_each_run_of_its_suite_once_and_none_that_failed(board):
    planned = {run.place for run in Suite.read(board, {}).runs()}
    rows = read_csv(board / "results.csv")
    assert sorted(row.place for row in rows) == sorted(planned)
    assert [row.title for row in rows if row.status == "failed"] == []


def test_the_default_protocol_is_the_recipe_with_the_best_validation_score():
    (run,) = Grid.parse(methods="fedavg", datasets="cora", seeds=1).runs()
    best = next(TABLES["recipes"]("recipes"))
    assert [best[f"`--{name}`"] for name in TABLES["RECIPE"]] == [
        f"`{run.recorded_settings[name]}`" for name in TABLES["RECIPE"]
    ]


@pytest.mark.parametrize(
    ("interval", "seeds", "claimed", "expected"),
    [
        ((1, 3), 3, 2.5, "holds"),
        ((1, 3), 3, None, "holds"),
        ((1, 3), 3, 4, "holds, but is smaller"),
        ((-1, 3), 3, 2, "not shown"),
        ((-1, 3), 3, None, "not shown"),
        ((-1, 3), 3, 4, "did not reproduce"),
        ((-3, -1), 3, None, "did not reproduce"),
        ((1, 3), 2, 2, "too few seeds"),
    ],
)
def test_a_verdict_follows_from_the_interval(interval, seeds, claimed, expected):
    assert TABLES["verdict"](Estimate(sum(interval) / 2, seeds, interval), claimed) == expected


def test_a_rival_is_chosen_on_the_seeds_that_all_rivals_have():
    row = TABLES["rows_of"]("aura-paper")[0]

    def runs(*scores):
        return [replace(row, seed=seed, val_score=score) for seed, score in enumerate(scores)]

    assert TABLES["strongest"]({"lucky later": runs(70, 99, 99), "better": runs(71)}) == "better"


@pytest.mark.parametrize("paper", ["aura", "fedaux"])
def test_each_claim_of_a_paper_has_enough_seeds(paper):
    verdicts = {line["Claim"]: line["Verdict"] for line in TABLES["verdicts"](paper)}
    assert [claim for claim, verdict in verdicts.items() if verdict == "too few seeds"] == []
