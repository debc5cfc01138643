"""The shipped regression board. After a deliberate change, run `fedbench check ci --update`."""

from dataclasses import replace
from itertools import combinations

import pytest

import fedbench
from fedbench import Method
from fedbench.plugins import registry
from fedbench.plugins.plugin import Kind
from fedbench.plugins.resolved import choose
from fedbench.reports.tables.regression import Movement, Pair
from fedbench.results.locate import shipped
from fedbench.results.results_csv import read_csv
from fedbench.results.suite_file import SuiteFile
from helpers import command

BOARD = shipped()["ci"]
ALL_ROWS = read_csv(BOARD / "results.csv")
ROWS = [row for row in ALL_ROWS if row.protocol == "robust"]
HEADING = SuiteFile(BOARD).heading
OFF = {
    "aura": {"sfa": 0},
    "crgnn": {"contrast": 0},
    "fedaux": {"alpha": 0, "sigma": 1000},
    "fediih": {"elbo": 0, "tau": 0},
    "fedned": {"warmup": 1},
    "fedrgl": {"warmup": 1},
    "fedsage": {"foreign": 0},
    "fedtad": {"iterations": 0},
    "fggp": {"neighbours": 0},
    "hyperion": {"detect": False, "far": 0},
    "nrgnn": {"pseudo": 0, "candidates": 0},
    "ripple": {"pull": 0, "correct": False},
    "rtgnn": {"consistency": 0, "candidates": 0},
}
UNSUITED = [
    "coteaching:ranking=all",
    "fedavg:optimizer=adam",
    "fedavgm:optimizer=none",
    "fedcorr:confidence=0.5",
    "feddc:optimizer=none",
    "feddyn:optimizer=none",
    "fedned:lasting=true",
    "fedrgl:optimizer=none",
    "fedrgl:lr=0.01:pull=1.5:warmup_pull=1.5",
    "fedsage:row_length=none",
    "fggp:contrast=1",
    "forward:warmup=0.1",
    "gce:optimizer=none",
    "gcfl:settled=0.05:moving=0.1",
    "hyperion:drop=0.6",
    "hyperion:far=0.9:optimizer=none",
    "nrgnn:optimizer=none",
    "rtgnn:ranking=all",
    "smoothed:own=0",
]
"""Values with which these methods collapse, or do nothing, on real graphs."""


def test_it_holds():
    result = command("check", "ci")
    assert result.returncode == 0, result.stdout


def test_it_covers_every_built_in_method():
    built_in = set(registry.built_in(Kind.METHODS))
    assert {row.method.partition(":")[0] for row in ALL_ROWS} == built_in


def distance(one, other):
    return Movement([Pair(a, b, False) for a, b in zip(one, other, strict=True)]).points


def test_no_method_could_turn_into_another_unnoticed():
    """A method whose extra term is switched off becomes FedAvg, Local or its own ancestor."""
    methods = {row.method for row in ROWS if row.method.partition(":")[0] not in OFF}
    for pair in combinations(sorted(methods), 2):
        rows = ([row for row in ROWS if row.method == method] for method in pair)
        assert distance(*rows) > HEADING.tolerance, pair


@pytest.mark.parametrize("name", HEADING.tolerances)
@pytest.mark.thorough
def test_a_wider_tolerance_still_catches_a_term_that_is_switched_off(name, in_process):
    rows = [row for row in ROWS if row.method.partition(":")[0] == name]
    method, grid = choose(Method, rows[0].method).plugin, SuiteFile(BOARD).grids[0]
    assert (
        distance(rows, [row for row in ROWS if row.method == "fedavg"]) > HEADING.tolerances[name]
    )
    for key, value in OFF[name].items():
        off = {"methods": method.changed(**{key: value}), "out": None, "progress": False}
        broken = [record.row for record in fedbench.run(**grid | off).records]
        assert distance(rows, broken) > HEADING.tolerances[name], key


@pytest.mark.parametrize("item", UNSUITED)
@pytest.mark.thorough
def test_it_would_fail_if_an_unsuited_value_became_the_default(item, in_process):
    name, _, values = item.partition(":")
    grid, usual = next(
        (grid, usual)
        for grid in SuiteFile(BOARD).grids[2:]
        for usual in grid["methods"]
        if usual.partition(":")[0] == name
    )
    changed = {"methods": f"{usual}:{values}", "out": None, "progress": False}
    (after,) = fedbench.run(**grid | changed).records
    (before,) = (row for row in ALL_ROWS if row.place == replace(after.row, method=usual).place)
    tolerance = HEADING.tolerances.get(name, HEADING.tolerance)
    assert Movement([Pair(before, after.row, False)]).verdict(tolerance) != "ok"


def test_no_tolerance_is_above_three_points():
    assert max(HEADING.tolerance, *HEADING.tolerances.values()) <= 3
