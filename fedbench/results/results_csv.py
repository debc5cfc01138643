"""Rows as CSV, and back."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import MISSING, fields
from decimal import Decimal
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ..errors import InputError
from ..plugins.params import Param
from ..sheets import read_sheet
from .record import Row, check_format

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
NAMES = [field.name for field in fields(Row)]
Notes = dict[str, dict[str, object]]
"""The columns that a user has added, by name and then by the row's key."""


def to_csv(rows: Iterable[Row], notes: Notes | None = None) -> str:
    notes = notes or {}
    lines = (
        [getattr(row, name) for name in NAMES] + [each.get(row.key) for each in notes.values()]
        for row in rows
    )
    return csv_text([[*NAMES, *notes], *lines])


def csv_text(lines: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, line) for line in lines)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool | dict):
        return json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))
    if isinstance(value, list | tuple):
        value = "; ".join(value)
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"  # a spreadsheet would run it as a formula
    return value


def read_csv(path: Path) -> list[Row]:
    return read_with_notes(path)[0]


def read_with_notes(path: Path) -> tuple[list[Row], Notes]:
    """Also after a spreadsheet has saved the file again."""
    columns, _ = read_sheet(path, ["method", "format"])
    for found in set(columns["format"].cells.tolist()):
        if found.isdecimal():
            check_format(path, int(found))
    hints, values = get_type_hints(Row), {}
    for field in fields(Row):
        if field.name not in columns:
            if field.default is MISSING:
                raise InputError(f"{path} has no column {field.name!r}. Restore the file.")
            continue
        column, read = columns[field.name], _reader(hints[field.name])
        values[field.name] = cells = column.cells.tolist()
        for row, text in enumerate(cells):
            try:
                cells[row] = read(text.removeprefix("'"))
            except (ValueError, KeyError):
                raise column.fault(row, f"cannot read {text[:40]!r}. Restore the cell.") from None
    lines = zip(*values.values(), strict=True)
    notes = {
        column.name: dict(zip(values["key"], map(_note, column.cells.tolist()), strict=True))
        for name, column in columns.items()
        if name not in NAMES
    }
    return [Row(**dict(zip(values, line, strict=True))) for line in lines], notes


def _note(text: str) -> object:
    """A negative number must stay a number, and so must not be escaped as text."""
    return Decimal(text) if re.fullmatch(r"-\d+(\.\d+)?", text) else text.removeprefix("'")


def _reader(hint: Any) -> Callable[[str], object]:
    if get_origin(hint) in (Union, UnionType):
        (read,) = (_reader(each) for each in get_args(hint) if each is not NoneType)
        return lambda text: read(text) if text else None
    if get_origin(hint) is Literal:
        return {word: word for word in get_args(hint)}.__getitem__
    readers: dict[object, Callable[[str], object]] = {
        str: str,
        bool: partial(Param(type=bool).parse, "it"),
        int: lambda text: int(_number(text)) if "." in text or "," in text else int(text),
        float: _number,
        dict: _mapping,
    }
    return readers.get(get_origin(hint) or hint, lambda text: text.split("; ") if text else [])


def _number(text: str) -> float:
    if not math.isfinite(number := float(text.replace(",", "."))):
        raise ValueError(text)
    return number


def _mapping(text: str) -> object:
    if not isinstance(value := json.loads(text), dict):
        raise ValueError(text)
    return value
