"""The shipped boards, and the manual's tables that come from them."""

import runpy
from pathlib import Path

import pytest

from fedbench.experiments.suites import Suite
from fedbench.results.boards import shipped

TABLES = runpy.run_path(str(Path(__file__).parents[2] / "docs/tables.py"))


@pytest.mark.parametrize(
    "page", TABLES["PAGES"], ids=lambda page: f"{page.parent.name}/{page.name}"
)
def test_a_pages_tables_are_those_of_the_boards(page):
    text = page.read_text(encoding="utf-8")
    assert len(TABLES["BLOCK"].findall(text)) == text.count("<!-- table") > 0
    assert TABLES["rewritten"](page) == text, "run python docs/tables.py"


@pytest.mark.parametrize("board", shipped())
def test_a_board_holds_only_runs_of_its_suite_and_none_that_failed(board):
    planned = {run.place for grid in Suite.read(board, {}).grids for run in grid.runs()}
    rows = TABLES["rows_of"](board)
    assert planned
    assert {row.place for row in rows} <= planned
    assert [row.title for row in rows if row.status == "failed"] == []
