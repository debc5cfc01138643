"""A square table of probabilities, with the names of its classes if it has any."""

from pathlib import Path

import pandas as pd

from fedbench import InputError, read_cells

ROUNDING = 0.011
"""How far a row's sum may be from 1: three cells of 0.33 are accepted."""
SHAPE = "Give one row and one column for each class."


def read_matrix(path: Path) -> pd.DataFrame:
    """Indexed by the classes' names, or else from 0. Rows are rescaled to sum to exactly 1."""
    cells = read_cells(path).fillna("")
    counts = _numbers(cells).count(axis=1).tolist() if len(cells) else []
    start = next((row for row, count in enumerate(counts) if count > 1), None)
    if start is None or len(cells) < 2:
        raise InputError(f"{path} holds no matrix. {SHAPE}")
    rows_left = len(cells) - start
    if rows_left == counts[start] + 1 > 2:  # one too many for a square: a header of numbers
        start += 1
    elif rows_left < counts[start] and start and counts[start - 1]:  # a first row with a fault
        start -= 1
    header, body = cells.iloc[start - 1 : start], cells.iloc[start:]
    body = body.loc[:, body.ne("").any()]
    is_words = _numbers(body).isna().all()
    texts, values = body.loc[:, is_words], body.loc[:, ~is_words]
    if (
        len(values.columns) == len(body) + 1
        and (_numbers(values).iloc[:, 0].diff().iloc[1:].abs() >= 1).all()
    ):
        texts, values = values.iloc[:, :1], values.iloc[:, 1:]
    matrix = _probabilities(path, values)

    columns = [name for line in header[values.columns].to_numpy() for name in line if name]
    options = [list(names) for _, names in texts.items() if names.is_unique and names.ne("").all()]
    rows = next((names for names in options if sorted(names) == sorted(columns)), None)
    if rows:
        return matrix.set_axis(rows).set_axis(columns, axis=1)[rows]
    names = (
        options[0] if options else columns if len(set(columns)) == len(body) else range(len(body))
    )
    return matrix.set_axis(list(map(str, names))).set_axis(list(map(str, names)), axis=1)


def _numbers(cells: pd.DataFrame) -> pd.DataFrame:
    """NaN for anything else. No probability has thousands, so a comma is a decimal one."""
    plain = cells.apply(lambda column: column.str.rstrip("% \u00a0\u202f").str.replace(",", "."))
    numbers = plain.apply(lambda column: pd.to_numeric(column, errors="coerce")).astype(float)
    is_percent = cells.apply(lambda column: column.str.endswith("%"))
    return pd.DataFrame(numbers.mask(is_percent, numbers / 100))


def _probabilities(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    numbers = _numbers(cells)
    for line, row in numbers.iterrows():
        where, texts = f"{path}, line {line}", cells.loc[[line]].iloc[0]
        if (count := texts.ne("").sum()) != len(cells):
            raise InputError(
                f"{where} has {count} values, but there are {len(cells)} rows. {SHAPE}"
            )
        for cell in texts[~row.between(0, 1) & texts.ne("")]:
            raise InputError(
                f"{where}: {cell!r} is not a probability. Write a number from 0 to 1, such as 0.2."
            )
        if abs(row.sum() - 1) > ROUNDING:
            raise InputError(
                f"{where} sums to {row.sum():g}, not 1. A row holds the probabilities of "
                "each observed label for one true class."
            )
    if len(cells.columns) != len(cells):
        raise InputError(f"{path} has {len(cells)} rows and {len(cells.columns)} columns. {SHAPE}")
    return numbers.div(numbers.sum(axis=1), axis=0)
