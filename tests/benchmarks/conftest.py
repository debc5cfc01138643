"""Prints the ratios that the benchmarks measure, as the tables of docs/performance.md."""

from collections import defaultdict

import pytest
from tabulate import tabulate

TABLES = defaultdict(dict)


@pytest.fixture
def note(benchmark):
    def note(table, row, figures):
        benchmark.group = table
        benchmark.extra_info.update(figures)
        TABLES[table].setdefault(row, {"": row}).update(figures)

    return note


def pytest_terminal_summary(terminalreporter):
    for title, rows in TABLES.items():
        terminalreporter.section(title)
        terminalreporter.line(tabulate(rows.values(), "keys", "github", floatfmt=".3g"))
