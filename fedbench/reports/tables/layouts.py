"""A paper's table: a line for each method, and settings under grouped headers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from ...errors import match_name
from ...results.record import Row
from ...setting_table import NAMED
from ...wording import counted
from .. import formatting
from ..columns import Column, columns, contested, in_order, marked_personal, mean_ranks
from ..document import EVERY, Document, Table, Text
from ..ranking import Ranking
from ..view import METRICS, View
from .tuned import chosen_values

POOLED = " The last column is the mean gain, with a star if its 95% interval excludes 0."


def layout(rows: Sequence[Row], view: View, keys: Sequence[str] | None) -> Document:
    """Settings that differ in anything but `keys` get separate tables. By default, none do."""
    board = columns(rows, view)
    if keys is None:
        varying = [
            k for k in (*formatting.GRID, *NAMED) if len({column.facts[k] for column in board}) > 1
        ]
        keys = varying or ["dataset"]
    else:
        known = dict.fromkeys(key for column in board for key in column.facts)
        plural = {"datasets": "dataset"}
        keys = list(dict.fromkeys(match_name("setting", plural.get(k, k), known) for k in keys))
        if "metric" in keys and view.metric is None:
            views = (replace(view, metric=metric) for metric in ("accuracy", "macro_f1"))
            board = [column for each in views for column in columns(rows, each)]
    rest = [key for key in formatting.GRID if key not in keys]
    groups = defaultdict(list)
    for column in board:
        # A graph with clients of its own has no other count, which is then no reason to split.
        named = [k for k in rest if k != "clients" or column.facts.get("partition") != "given"]
        named += [key for key in formatting.unusual(column) if key not in keys]
        named += formatting.telling(column, board, [*keys, *rest, *NAMED])
        groups[", ".join(formatting.fact(key, column.facts[key]) for key in named)].append(column)
    tables = [_table(title, each, keys, view) for title, each in groups.items()]
    tables += [table for column in columns(rows, view) for table in chosen_values(column, board)]
    return Document(
        title=view.title or "Leaderboard",
        tables=tables,
        paragraphs=[formatting.legend(board, view)],
    )


def _table(title: str, board: list[Column], keys: Sequence[str], view: View) -> Table:
    board.sort(key=lambda column: [in_order(column.facts.get(key)) for key in keys])
    cells, places = {c.method: c for column in board for c in column.cells}, mean_ranks(board)
    methods = sorted([*places, *sorted(cells.keys() - places)], key=view.position)
    headers = [("Method",), *(tuple(_header(column, key) for key in keys) for column in board)]
    personal = marked_personal(board)
    lines = []
    for method in methods:
        marks = ["personal"] if method in personal else []
        lines.append([formatting.name(cells[method], *marks), *(_entry(c, method) for c in board)])
    notes = []
    if (ranked := len(contested(board))) > 1:
        headers.append(("Mean rank",))
        for method, line in zip(methods, lines, strict=True):
            ranks = places.get(method, [])
            line.append(formatting.number(fmean(ranks) if len(ranks) == ranked else None, ".2f"))
    if ranked and view.baseline in (ranking := Ranking(board)).methods and _is_one_question(board):
        headers.append((f"vs {view.label(view.baseline)}",))
        for method, line in zip(methods, lines, strict=True):
            line.append(_gain(ranking, method))
    for column, header in zip(board, headers[1:], strict=False):
        where = ", ".join(header)
        notes += [f"{where}. {note}" for note in formatting.caveats(column)]
        notes += formatting.gap_notes(column, f" at {where}")
    return Table(
        title=title or EVERY,
        lead=_lead(board) + POOLED * (ranked > 1 and headers[-1][0].startswith("vs ")),
        headers=headers,
        lines=lines,
        notes=notes,
    )


def _is_one_question(board: Sequence[Column]) -> bool:
    """Return whether the columns may be pooled. Several metrics of the same runs may not."""
    return len({(column.example.protocol, column.view.metric) for column in board}) == 1


def _gain(ranking: Ranking, method: str) -> Text:
    if not (gain := ranking.gain(method, ranking.view.baseline)):
        return Text("")
    if any(method not in column.ranks for column in ranking.settings):
        return Text(formatting.MISSING)
    # With one setting, the score already has the star, after Holm's correction.
    star = "*" * (gain.is_significant and len(ranking.settings) > 1)
    return Text(f"{gain.mean:+z.1f}{star}", value=gain.mean)


def _header(column: Column, key: str) -> str:
    value = column.facts.get(key)
    if key == "metric":
        return METRICS.get(str(value), str(value))
    if value is None:
        return f"no {key}"
    if not isinstance(value, str):
        return formatting.fact(key, value)
    return value if value == "none" and key != "noise" else column.view.label(value)


def _entry(column: Column, method: str) -> Text:
    cell = column.cell(method)
    text = formatting.score(cell)
    if cell and cell.scores:
        star = "*" if method in column.significant else ""
        text = formatting.daggered(text, bool(formatting.gaps(cell, column)))
        text = replace(text, text=text.text + star)
    leading = sorted(set(column.ranks.values()))[:2] if len(column.ranks) > 1 else []
    if (rank := column.ranks.get(method)) in leading:
        return replace(text, emphasis="best" if rank == leading[0] else "second")
    return text


def _lead(board: Sequence[Column]) -> str:
    datasets = defaultdict(list)
    for column in board:
        view, row = column.view, column.example
        datasets[view.quantity(row)].append(view.label(row.dataset))
    is_mixed = len(set(map(frozenset, datasets.values()))) > 1
    quantities = (
        f"{name} on {', '.join(dict.fromkeys(names))}" if is_mixed else name
        for name, names in datasets.items()
    )
    fewest, most = (bound(len(column.seeds) for column in board) for bound in (min, max))
    seeds = counted(most, "seed")
    if fewest < most:
        seeds = f"{fewest} to {seeds}"
    lead = f"{'; '.join(quantities)}, over {seeds}. {_budget(board)}"
    if any(formatting.gaps(cell, column) for column in board for cell in column.cells):
        lead += " A dagger marks runs that failed, diverged or are missing."
    return lead


def _budget(board: Sequence[Column]) -> str:
    def values(name: str) -> str:
        found = {column.facts.get(name) for column in board} - {None}
        return " or ".join(map(str, sorted(found, key=in_order)))

    tuning = f"{values('trials')} trials of tuning" if values("trials") else "no tuning"
    return (
        f"Protocol {values('protocol')}; rounds: {values('rounds')}; local steps: "
        f"{values('local_steps')}; {tuning}."
    )
