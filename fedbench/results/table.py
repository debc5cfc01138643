"""Rows as CSV."""

import csv
import io
import json
from collections.abc import Iterable
from dataclasses import asdict, fields

from .record import Row

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def to_csv(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(field.name for field in fields(Row))
    writer.writerows(map(_cell, asdict(row).values()) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool | dict):
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    if isinstance(value, list | tuple):
        value = "; ".join(value)
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"  # a spreadsheet would run it as a formula
    return value
