"""How much of each class the methods find."""

from collections.abc import Sequence

from ...errors import InputError
from ...results.record import Row
from ...wording import natural
from .. import formatting
from ..columns import Column, columns
from ..document import Document, Table, headed
from ..view import View


def by_class(rows: Sequence[Row], view: View) -> Document:
    board = columns(rows, view)
    if not (tables := [table for column in board for table in recall_table(column, board)]):
        raise InputError("these runs have no recall by class. Train them again with --force.")
    return Document(title=view.title or "Recall by class", tables=tables)


def recall_table(column: Column, board: Sequence[Column]) -> list[Table]:
    """None if no run has the figures."""
    found = [[row.class_recall or {} for row in cell.rows] for cell in column.cells]
    classes = sorted({name for runs in found for run in runs for name in run}, key=natural)
    lines = [
        [
            formatting.name(cell),
            *(
                formatting.spread([x for run in runs if (x := run.get(c)) is not None])
                for c in classes
            ),
        ]
        for cell, runs in zip(column.cells, found, strict=True)
    ]
    title = f"Recall by class: {formatting.title(column, board)}"
    lead = "The share of each class's test nodes that a method finds, in %."
    notes = formatting.gap_notes(column)
    headers = headed("Method", *classes)
    table = Table(title=title, lead=lead, headers=headers, lines=lines, notes=notes)
    return [table] if classes else []
