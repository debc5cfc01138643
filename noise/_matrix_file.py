"""Reads a square table of probabilities, however a spreadsheet, pandas or NumPy saved it."""

import codecs
import csv
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedbench import InputError

LARGEST_FILE = 50 * 2**20
ROUNDING = 0.011
"""How far a row's sum may be from 1: three cells of 0.33 are accepted."""

Line = tuple[int, list[str]]


def read_matrix(path: Path) -> NDArray[Any]:
    """Rows are rescaled to sum to exactly 1."""
    lines = _body(path, _lines(path))
    matrix = np.zeros((len(lines), len(lines)))
    for row, (number, cells) in enumerate(lines):
        where = f"{path}, line {number}"
        if len(cells) != len(lines):
            raise InputError(
                f"{where} has {len(cells)} values, but there are {len(lines)} rows. "
                "Give one row and one column for each class."
            )
        for column, cell in enumerate(cells):
            matrix[row, column] = _number(cell)
            if not 0 <= matrix[row, column] <= 1:
                raise InputError(
                    f"{where}, value {column + 1}: {cell!r} is not a probability. "
                    "Write a number from 0 to 1, such as 0.2."
                )
        if abs(matrix[row].sum() - 1) > ROUNDING:
            raise InputError(
                f"{where} sums to {matrix[row].sum():g}, not 1. A row holds the probabilities of "
                "each observed label for one true class."
            )
    matrix /= matrix.sum(axis=1, keepdims=True)
    return matrix


def _number(cell: str) -> float:
    """NaN for anything else. No probability has thousands, so a comma is a decimal one."""
    try:
        value = float(cell.removesuffix("%").replace(",", "."))
    except ValueError:
        return math.nan
    return value / 100 if cell.endswith("%") else value


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over 50 MB, which is too large for a transition matrix.")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}).") from None
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Only names can hold anything but ASCII, so another encoding changes no number.
    text = raw.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV.")
    return text.replace("\ufffd", " ")


def _lines(path: Path) -> list[Line]:
    """The cells of each line that has any, less comments and columns that are empty throughout."""
    texts = [
        (number, text.rstrip("\x1a"))
        for number, text in enumerate(_text(path).splitlines(), start=1)
        if re.search(r"\w", text) and not re.match(r"\s*# +[^\s,;]", text)
    ]
    last = texts[-1][1].strip() if texts else ""
    delimiter = next((each for each in ";\t|," if each in last), " ")
    lines = []
    for number, text in texts:
        text = text.strip() if delimiter == " " else text
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}. Save it as CSV.") from None
        lines.append((number, [cell.strip() for cell in cells]))
    used = sorted({column for _, cells in lines for column, cell in enumerate(cells) if cell})
    return [(number, [cells[c] for c in used if c < len(cells)]) for number, cells in lines]


def _body(path: Path, lines: list[Line]) -> list[Line]:
    """The lines without titles, the header row and the column of names."""
    header: list[str] = []
    while lines and _is_heading(lines[0][1], width=len(lines[-1][1])):
        header, lines = lines[0][1], lines[1:]
    if len(lines) > 2 and _is_numbering(lines[0][1], len(lines) - 1):
        header, lines = lines[0][1], lines[1:]
    if len(lines) < 2:
        raise InputError(f"{path} holds no matrix. Give one row and one column for each class.")
    if all(len(cells) == len(header) for _, cells in lines):
        for names in zip(*(cells for _, cells in lines), strict=True):
            # Where rows and columns carry the same names, the names say which column is which.
            is_words = all(math.isnan(_number(name)) for name in names)
            if is_words and len(set(names)) == len(names) and set(names) <= set(header):
                return [(n, [cells[header.index(name)] for name in names]) for n, cells in lines]
    first = [cells[0] for _, cells in lines]
    has_names = all(math.isnan(_number(name)) for name in first) or (
        _is_numbering(first, len(lines)) and len(lines[0][1]) == len(lines) + 1
    )
    if not has_names:
        return lines
    columns = header[-len(first) :]
    if sorted(columns) == sorted(first) and columns != first:
        raise InputError(f"{path} has its rows and columns in different orders. Use one order.")
    return [(number, cells[1:]) for number, cells in lines]


def _is_heading(cells: list[str], width: int) -> bool:
    """A line without numbers, or a short one that starts with a word, such as `Noise, 2026`."""
    is_word = [math.isnan(_number(cell)) for cell in cells]
    return all(is_word) or (is_word[0] and bool(cells[0]) and sum(map(bool, cells)) < width - 1)


def _is_numbering(cells: list[str], count: int) -> bool:
    """Whether the cells count the classes from 0 or 1, after at most one corner cell."""
    numbers = [_number(cell) for cell in cells[-count:]]
    counts = numbers in (list(range(count)), list(range(1, count + 1)))
    return counts and len(cells) <= count + 1
