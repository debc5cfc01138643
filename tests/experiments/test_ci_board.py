"""The shipped regression board. After a deliberate change, run `fedbench check ci --update`."""

from itertools import combinations

from fedbench.reports.regression import Movement, Pair
from fedbench.results.boards import shipped
from fedbench.results.description import Description
from fedbench.results.table import read_csv
from fedbench.specs import registry
from fedbench.specs.plugin import Kind
from helpers import command

BOARD = shipped()["ci"]
ROWS = [row for row in read_csv(BOARD / "results.csv") if row.protocol == "robust"]


def test_it_holds():
    result = command("check", "ci")
    assert result.returncode == 0, result.stdout


def test_it_covers_every_built_in_method():
    claims = registry.installed(Kind.METHODS).items()
    built_in = {
        name for name, (first, *_) in claims if registry.owner(first) == registry.DISTRIBUTION
    }
    assert {row.method.partition(":")[0] for row in ROWS} == built_in


def test_no_method_could_turn_into_another_unnoticed():
    """A method whose extra term is switched off becomes FedAvg, Local or its own ancestor."""
    tolerance, methods = Description(BOARD).heading.tolerance, {row.method for row in ROWS}
    for pair in combinations(sorted(methods), 2):
        one, other = ([row for row in ROWS if row.method == method] for method in pair)
        movement = Movement([Pair(a, b, False) for a, b in zip(one, other, strict=True)])
        assert movement.points > tolerance, pair
