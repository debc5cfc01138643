"""The usual leaderboard: the ranking, and then a table for each setting."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean, median_low

from ...results.record import Row
from ...simple_baselines import BEST_SIMPLE, SIMPLE_BASELINES
from ...wording import counted, joined
from .. import formatting
from ..columns import Cell, Column, columns, marked_personal, models_in
from ..document import Document, Table, Text, headed
from ..view import STORED, View
from .by_class import recall_table
from .ranking import ranking_tables
from .tuned import chosen_values

OTHER_RULES = {"val": "Val", "clean_val": "Clean", "last": "Last"}
EXPLAINED = {
    "Val": "the score at the round that is best on the observed validation labels",
    "Clean": "the score at the round that is best on clean validation labels",
    "Last": "the score at the last round",
    "Round": "the selected round, as the median over seeds",
    "Clean labels": "the score of the same nodes and round against their clean labels",
    "No attack": "the same clients' score in a run without the attack",
    "Backdoor": "the share of honest test nodes that the trigger moves to its target class",
    "MB": "a run's traffic in megabytes, in both directions",
    "s": "a run's time in seconds, on one thread",
}


def leaderboard(rows: Iterable[Row], view: View, superseded: int = 0) -> Document:
    board = columns(rows, view)
    tables = list(ranking_tables(board))
    for column in board:
        tables.append(_table(column, board))
        tables += chosen_values(column, board)
        if view.is_headline(column.example) and column.example.metric == "average_precision":
            tables += recall_table(column, board)
    shown = {header[-1] for table in tables for header in table.headers}
    paragraphs = [formatting.legend(board, view)]
    if any(column.differences for column in board):
        paragraphs[0] += " Brackets hold a difference's 95% interval."
    explained = (f'"{name}" is {text}.' for name, text in EXPLAINED.items() if name in shown)
    if sentences := " ".join(explained):
        paragraphs.append(sentences)
    if any(STORED in cell.marks for column in board for cell in column.cells):
        paragraphs.append(
            f"A row marked {STORED} was not trained here. It is the leader, or {BEST_SIMPLE}, of "
            "a shipped board that holds the same setting and seeds."
        )
    if any(cell.method == BEST_SIMPLE for column in board for cell in column.cells):
        paragraphs.append(
            f"At each seed, {BEST_SIMPLE} is whichever of {joined(list(SIMPLE_BASELINES))} has the "
            "best validation score. Its cost is that of running them all."
        )
    if superseded:
        paragraphs.insert(
            0, f"Left out: {superseded} stored runs whose code has since been edited."
        )
    rows = [row for column in board for cell in column.cells for row in cell.rows]
    accounts = {f"{r.dataset}: {r.account}" for r in rows if r.account and not r.outdated}
    title = view.title or "Leaderboard"
    return Document(title=title, opening=sorted(accounts), tables=tables, paragraphs=paragraphs)


def _table(column: Column, board: Sequence[Column]) -> Table:
    personal = marked_personal([column])
    lines = [_line(column, cell, cell.method in personal) for cell in column.cells]
    notes = formatting.caveats(column) + formatting.gap_notes(column)
    if any(formatting.DAGGER in text.text for line in lines for text in [*line.values()][2:]):
        notes.append(f"A mean with {formatting.DAGGER} leaves out runs that failed or diverged.")
    return Table(
        title=formatting.title(column, board),
        lead=_summary(column),
        headers=headed(*lines[0]),
        lines=[list(line.values()) for line in lines],
        keys=2,
        notes=notes,
    )


def _line(column: Column, cell: Cell, is_personal: bool) -> dict[str, Text]:
    view, rank = column.view, column.ranks.get(cell.method)
    line = {
        "#": formatting.number(rank, "g"),
        "Method": formatting.name(cell, *["personal"] * is_personal),
        "Score": formatting.score(cell),
    }
    if column.differences:
        found = column.differences.get(cell.method)
        line[f"vs {view.label(view.baseline)}"] = formatting.difference(
            found, cell.method in column.significant
        )
    if view.is_headline(column.example) or (view.validation and view.metric is None):
        rounds = [row.round for row in cell.rows if row.round]
        line["Round"] = formatting.number(median_low(rounds) if rounds else None, "d")
    if view.is_headline(column.example) and column.example.attack != "none":
        line["No attack"] = formatting.number(cell.mean_of(lambda row: row.score_unattacked))
        if any(row.backdoor_success is not None for each in column.cells for row in each.rows):
            line["Backdoor"] = formatting.number(cell.mean_of(lambda row: row.backdoor_success))
    if not (view.validation or view.is_judged):
        for rule, header in OTHER_RULES.items():
            if rule != view.select:
                other = Cell(cell.rows, replace(view, select=rule))
                line[header] = formatting.daggered(
                    formatting.number(other.mean), bool(other.unscored)
                )
    elif view.metric in (None, column.example.metric):
        line["Clean labels"] = formatting.number(cell.mean_of(lambda row: row.val_score_clean))
    for header, value in (("MB", cell.megabytes), ("s", cell.mean_of(lambda row: row.seconds))):
        line[header] = formatting.number(value, ".0f" if (value or 0) >= 99.95 else ".1f")
    return line


def _summary(column: Column) -> str:
    row, view, models = column.example, column.view, models_in([column])
    text = f"{view.quantity(row)} in % over {counted(len(column.seeds), 'seed')}"
    if len(models) > 1:
        text += ", of one global model unless marked personal"
    elif models:
        text += ", of one global model" if "global" in models else ", of personal models"
    shared, own = _guess(column, "majority_score"), _guess(column, "client_majority_score")
    if shared and not view.validation and view.metric in (None, row.metric):
        text += f". Always guessing the commonest class scores {shared}"
        # A personal model collapses to its client's commonest class, which can score far higher.
        if own and "personal" in models:
            text += f", and guessing each client's own commonest class scores {own}"
    return f"{text}. {formatting.protocol(row)}."


def _guess(column: Column, field: str) -> str:
    """A score that depends on the seed alone, whichever methods ran at it."""
    rows = (row for cell in column.cells for row in cell.rows)
    by_seed = {row.seed: score for row in rows if (score := getattr(row, field)) is not None}
    return f"{fmean(by_seed.values()):.1f}" if by_seed else ""
