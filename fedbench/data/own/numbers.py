"""Numbers as people write them: decimal commas, thousands separators, percent and currency."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...sheets import Column

MISSING = ("", "-", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
DECORATION = re.compile(r"[$€£¥%]|(?<=\d)[\s'\u2019](?=\d{3}\b)")
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


class Numbers:
    """Reads the columns of one file, whose other cells say what `1,234` means."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns

    def read(self, column: Column) -> tuple[NDArray[Any], NDArray[Any]]:
        """The values, with NaN where there is none, and which cells hold words instead."""
        cells = column.cells
        has_comma, has_point = (bool((np.strings.find(cells, m) >= 0).any()) for m in ",.")
        is_plain = not has_point or self._mark_of(column) == "."
        if has_comma:
            is_plain = not has_point and self._mark_of(column) == ","
        if is_plain and not (np.strings.find(cells, "_") >= 0).any():
            with suppress(ValueError):
                text = np.strings.replace(cells, ",", ".") if has_comma else cells.copy()
                text[text == ""] = "nan"
                return text.astype(np.float64), np.zeros(len(cells), bool)
        mark, texts = self._mark_of(column), cells.tolist()
        values = {text: _value(text, mark) for text in set(texts)}
        if mark is None or (has_comma and not self._marks):
            for row, text in enumerate(texts):
                if "," in text and AMBIGUOUS.fullmatch(_bare(text)):
                    raise column.fault(
                        row,
                        f"{text!r} could be about {text.partition(',')[0]} or a thousand times "
                        "that. Write it with a decimal point and no thousands separator.",
                    )
        is_word = np.array([values[text] is None for text in texts], dtype=bool)
        return np.array([values[text] for text in texts], dtype=np.float64), is_word

    def _mark_of(self, column: Column) -> str | None:
        """The decimal mark: the column's own if it shows one, else the file's."""
        marks = _marks_in([column]) or self._marks or {"."}
        return next(iter(marks)) if len(marks) == 1 else None

    @cached_property
    def _marks(self) -> set[str]:
        return _marks_in(self._columns)


def _marks_in(columns: Iterable[Column]) -> set[str]:
    """The marks that some cell can only mean as a decimal one."""

    def shows(column: Column, mark: str) -> bool:
        holding = np.flatnonzero(np.strings.find(column.cells, mark) >= 0)
        texts = (_bare(column.cells[row]) for row in holding)
        return any(
            text.count(mark) == 1
            and re.fullmatch(rf"[+-]?[\d.,]*\{mark}\d+(e[+-]?\d+)?", text, re.IGNORECASE)
            and not AMBIGUOUS.fullmatch(text)
            for text in texts
        )

    return {mark for mark in ".," if any(shows(column, mark) for column in columns)}


def _bare(text: str) -> str:
    text = DECORATION.sub("", text).replace("\u2212", "-").strip()
    return re.sub(r"^\((.*)\)$", r"-\1", re.sub(r"^([+-])\s+", r"\1", text))


def _value(text: str, mark: str | None) -> float | None:
    """None for a word."""
    if text.casefold() in MISSING:
        return math.nan
    bare = _bare(text)
    grouped = GROUPED.fullmatch(bare)
    if grouped and not (AMBIGUOUS.fullmatch(bare) and grouped[1] == (mark or ".")):
        bare = bare.replace(grouped[1], "")
    try:
        value = float(bare.replace(",", ".").replace("_", "?").replace("∞", "inf"))
    except ValueError:
        return None
    return value / 100 if text.endswith("%") else value
