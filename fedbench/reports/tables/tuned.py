"""The values that a search chose."""

from collections.abc import Sequence
from dataclasses import replace

from ...plugins.params import show
from .. import formatting
from ..columns import Column
from ..document import Table, Text, headed
from ..view import TUNED


def chosen_values(column: Column, board: Sequence[Column]) -> list[Table]:
    """A line for each method or, where each seed had its own search, for each of its runs."""
    is_shared, lines = bool(column.example.settings.get("shared")), []
    for cell in column.cells:
        name = replace(formatting.name(cell), tags=tuple(m for m in cell.marks if m != TUNED))
        for row in [row for row in cell.rows if row.tuned is not None][: 1 if is_shared else None]:
            values = ", ".join(f"{k}={show(v)}" for k, v in sorted((row.tuned or {}).items()))
            seed = [] if is_shared else [Text(str(row.seed))]
            lines.append([name, *seed, Text(values or "its defaults")])
    title = f"Chosen values: {formatting.title(column, board)}"
    headers = headed("Method", *["Seed"] * (not is_shared), "Values")
    notes = ["A chosen value replaces the default or the flag of the same name."]
    table = Table(title=title, headers=headers, lines=lines, keys=2 - is_shared, notes=notes)
    return [table] if lines else []
