"""A leaderboard as Markdown, which also reads well in a terminal."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from textwrap import fill

from tabulate import tabulate

from ..results.record import Row
from .board import BASELINE, Cell, Column, columns

MISSING = "-"
METRICS = {"accuracy": "accuracy", "macro_f1": "macro-F1", "auroc": "AUROC"}
LEGEND = (
    "Score: mean ± standard deviation over seeds, on test nodes, at the round that is best on "
    "the observed validation labels. Clean val: at the round that is best on clean ones. "
    f"Last: at the last round. vs {BASELINE}: the mean difference at equal seeds, with its 95% "
    "interval; a star marks p < 0.05 after Holm's correction within the table, from five seeds up. "
    "MB: a run's traffic, up and down. Oracles use what no real federation has, and are not ranked."
)


def leaderboard(
    rows: Iterable[Row], commands: Sequence[str], lead_in: str, superseded: int = 0
) -> str:
    board = columns(rows)
    blocks = ["# Leaderboard"]
    if sum(bool(column.ranks) for column in board) > 1:
        blocks += ["## Mean rank", _mean_ranks(board)]
    for column in board:
        blocks += [f"## {_title(column, board)}", _summary(column), _table(column), _notes(column)]
    if superseded:
        blocks.append(f"Left out: {superseded} stored runs that a change of code has superseded.")
    blocks.append(_paragraph(LEGEND))
    if commands:
        blocks += [lead_in, "\n".join(f"    {command}" for command in commands)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def escape(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word is already safe."""
    return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _paragraph(text: str) -> str:
    return fill(text, 100, break_long_words=False, break_on_hyphens=False)


def _pipe_table(lines: Sequence[Sequence[str]], headers: Sequence[str]) -> str:
    align = ["left" if header in ("Method", "Model") else "right" for header in headers]
    return tabulate(lines, headers, tablefmt="pipe", disable_numparse=True, colalign=align)


def _mean_ranks(board: Sequence[Column]) -> str:
    names = {cell.method: _name(cell) for column in board for cell in column.cells}
    places = defaultdict(list)
    for column in board:
        for method, rank in column.ranks.items():
            places[method].append(rank)
    total = sum(bool(column.ranks) for column in board)
    # A method that ran in fewer settings met other rivals, so it comes after the complete ones.
    order = sorted(places, key=lambda m: (-len(places[m]), fmean(places[m]), m))
    lines = [[names[m], f"{fmean(places[m]):.2f}", f"{len(places[m])} of {total}"] for m in order]
    return _pipe_table(lines, ["Method", "Mean rank", "Settings"])


def _title(column: Column, board: Sequence[Column]) -> str:
    """Names whatever tells this column from the others."""

    def grid_place(row: Row) -> str:
        return f"{row.dataset}, noise {row.noise}, {_count(row.clients, 'client')}"

    def details(row: Row) -> dict[str, object]:
        noise = {f"noise {name}": value for name, value in row.parameters["noise"].items()}
        return {"protocol": row.protocol, "data": row.data_hash, **row.settings, **noise}

    row = column.example
    twins = [details(c.example) for c in board if grid_place(c.example) == grid_place(row)]
    distinct = [
        f"{name} {value}"
        for name, value in details(row).items()
        if any(twin.get(name) != value for twin in twins)
    ]
    return escape(", ".join([grid_place(row), *distinct]))


def _summary(column: Column) -> str:
    row = column.example
    settings = ", ".join(f"{name}={value}" for name, value in row.settings.items())
    seeds = len({row.seed for cell in column.cells for row in cell.rows})
    text = f"Test {METRICS[row.metric]} in % over {_count(seeds, 'seed')}."
    if column.majority_score is not None:
        text += f" Always guessing the commonest class scores {column.majority_score:.1f}."
    return _paragraph(f"{text} Protocol {row.protocol}: {escape(settings)}.")


def _table(column: Column) -> str:
    headers = ["Rank", "Method", "Score", f"vs {BASELINE}", "Clean val", "Last", "Model", "MB", "s"]
    lines = [_line(column, cell) for cell in column.cells]
    if not column.differences:
        for line in (headers, *lines):
            del line[3]
    return _pipe_table(lines, headers)


def _line(column: Column, cell: Cell) -> list[str]:
    up, down = cell.mean("bytes_up"), cell.mean("bytes_down")
    models = sorted({row.scored_model for row in cell.rows if row.scored_model})
    return [
        _number(column.ranks.get(cell.method), "g"),
        _name(cell),
        _score(cell),
        _difference(column, cell),
        _number(cell.mean("score_clean_val")),
        _number(cell.mean("score_last")),
        "/".join(models) or MISSING,
        MISSING if up is None or down is None else _number((up + down) / 1e6),
        _number(cell.mean("seconds")),
    ]


def _name(cell: Cell) -> str:
    return escape(f"{cell.method} ({', '.join(cell.marks)})" if cell.marks else cell.method)


def _score(cell: Cell) -> str:
    scores = list(cell.by_seed().values())
    if not scores:
        return "/".join(sorted({row.status for row in cell.rows} - {"ok"})) or MISSING
    return f"{fmean(scores):.1f}" + (f" ± {stdev(scores):.1f}" if len(scores) > 1 else "")


def _difference(column: Column, cell: Cell) -> str:
    difference = column.differences.get(cell.method)
    if difference is None:
        return ""
    text = f"{difference.mean:+z.1f}"
    if difference.interval:
        text += " [{:+z.1f}, {:+z.1f}]".format(*difference.interval)
    return text + (" *" if cell.method in column.significant else "")


def _notes(column: Column) -> str:
    notes = []
    if column.hidden_classes:
        notes.append("Not ranked: under this noise some wrong label is as likely as the true one.")
    seeds = {row.seed for cell in column.cells for row in cell.rows}
    for cell in column.cells:
        counts = Counter(row.status for row in cell.rows if row.status != "ok")
        faults = [f"{count} {status}" for status, count in sorted(counts.items())]
        if absent := len(seeds) - len(cell.rows):
            faults.append(f"{absent} not run")
        if faults:
            notes.append(
                f"{escape(cell.method)}: of {_count(len(seeds), 'seed')}, {', '.join(faults)}."
            )
    return "\n".join(f"- {note}" for note in notes)


def _number(value: float | None, form: str = ".1f") -> str:
    return MISSING if value is None else format(value, form)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")
