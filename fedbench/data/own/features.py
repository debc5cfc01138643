"""A spreadsheet's columns as features."""

from collections.abc import Sequence

import numpy as np

from ...memory import check_size
from ...sheets import Column
from ...wording import counted, listed, natural
from ..arrays import Array
from .assemble import say
from .numbers import Numbers

MOST_CATEGORIES = 64
LARGEST = float(np.finfo(np.float32).max)


def features_of(source: object, columns: Sequence[Column], order: Array) -> Array:
    """Rows come in `order`, and columns by name, so that the file's own order does not matter."""
    numbers, size = Numbers(columns), len(order)
    parts, filled, coded, ignored = [np.zeros((0, size), np.float32)], [], [], []
    for column in sorted(columns, key=lambda column: natural(column.name.casefold())):
        values, is_word = numbers.read(column)
        known, words = ~np.isnan(values), int(is_word.sum())
        if known.any() and known.sum() >= words:
            _check_numeric(column, values, is_word)
            values, known = values[order], known[order]
            if not known.all():
                values[~known] = values[known].mean()
                filled.append(f"{column.name!r} ({counted(int((~known).sum()), 'cell')})")
            parts.append(values[None].astype(np.float32))
        elif words and (indicators := _one_hot(column.cells[order])) is not None:
            coded.append(f"{column.name!r} ({counted(len(indicators), 'value')})")
            parts.append(indicators)
            check_size(f"{source}, once coded,", 4 * size * sum(map(len, parts)), copies=3)
        else:
            ignored.append(repr(column.name))
    for names, message in (
        (coded, "one-hot coded {}."),
        (filled, "filled in the column's mean in {}."),
        (ignored, "ignored {}, as free text or empty."),
    ):
        if names:
            say(source, message.format(listed(names)))
    return np.concatenate(parts).T


def _check_numeric(column: Column, values: Array, is_word: Array) -> None:
    for row in np.flatnonzero(is_word):
        raise column.fault(
            row,
            f"{column.cells[row][:40]!r} is a word among numbers. Write a number, or leave the "
            "cell empty to use the column's mean.",
        )
    for row in np.flatnonzero(np.abs(values) > LARGEST):
        raise column.fault(
            row, f"{column.cells[row]!r} is infinite or too large. Write a number, or nothing."
        )


def _one_hot(cells: Array) -> Array | None:
    """A row for each value, whatever its case; None if too few values repeat."""
    texts = [cell.casefold() for cell in cells.tolist()]
    values = set(texts) - {""}
    if len(values) > min(MOST_CATEGORIES, max(2, (len(texts) - texts.count("")) / 2)):
        return None
    numbers = {value: number for number, value in enumerate(sorted(values, key=natural))}
    codes = np.array([numbers.get(text, -1) for text in texts])
    return np.asarray(codes == np.arange(len(values))[:, None], dtype=np.float32)
