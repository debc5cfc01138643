"""Tells each client whether joining the federation beats training alone."""

from collections import defaultdict
from collections.abc import Sequence

from ...errors import InputError
from ...results.record import Row
from ...wording import natural
from .. import formatting
from ..columns import Cell, Column, columns
from ..document import Document, Table, Text, headed
from ..statistics import Estimate, paired
from ..view import View

LEGEND = (
    "The gain is the mean difference in the client's test score at equal seeds, with its 95% "
    "interval. Joining pays if the interval lies above 0, and costs if it lies below. Intervals "
    "are not corrected for the number of clients. If the clients are drawn anew for each seed, a "
    "client has only one score, and so no interval."
)


def by_client(rows: Sequence[Row], view: View) -> Document:
    board, tables = columns(rows, view), []
    for column in board:
        if alone := column.cell(view.baseline):
            title = formatting.title(column, board)
            tables += [_table(title, column, c, alone) for c in column.cells if c is not alone]
    if not tables:
        raise InputError(
            f"--by client needs {view.baseline} and another method in one setting. Run both."
        )
    return Document(title=view.title or "Does joining pay?", tables=tables, paragraphs=[LEGEND])


def _table(title: str, column: Column, cell: Cell, alone: Cell) -> Table:
    own, others = _scores(cell), _scores(alone)
    lines, gains = [], []
    for client in sorted(own.keys() | others.keys(), key=natural):
        gain = paired(own[client], others[client])
        gains += [gain.mean] if gain else []
        scores = (formatting.spread(each[client].values()) for each in (others, own))
        lines.append([Text(client), *scores, formatting.difference(gain), Text(_verdict(gain))])
    baseline, method = (column.view.label(each.method) for each in (alone, cell))
    return Table(
        title=f"{formatting.name(cell)}: {title}",
        lead=f"{column.view.quantity(column.example)} in %. {sum(gain > 0 for gain in gains)} of "
        f"{len(gains)} clients score higher than with {baseline}.",
        headers=headed("Client", baseline, method, "Gain", "Joining"),
        lines=lines,
        notes=[
            f"{c.method}: {gaps}." for c in (alone, cell) if (gaps := formatting.gaps(c, column))
        ],
    )


def _scores(cell: Cell) -> dict[str, dict[int, float]]:
    scores: dict[str, dict[int, float]] = defaultdict(dict)
    for row in cell.rows:
        for client, score in (row.client_scores or {}).items():
            is_natural = row.settings.get("partition") == "given"
            seeds = scores[client if is_natural else f"seed {row.seed}, client {client}"]
            if score is not None:
                seeds[row.seed] = score
    return scores


def _verdict(gain: Estimate | None) -> str:
    if gain is None:
        return "no score"
    if gain.interval is None:
        return "ahead" if gain.mean > 0 else "behind" if gain.mean < 0 else "level"
    return "pays" if gain.interval[0] > 0 else "costs" if gain.interval[1] < 0 else "unclear"
