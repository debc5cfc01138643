"""A CSV file as a spreadsheet, pandas, R or Gephi saves it. Every cell stays text."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, SupportsInt

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .files import read_text
from .memory import check_size
from .wording import listed

TEXT = np.dtypes.StringDType()
DELIMITERS = ",;\t| "
TITLE_LINES = 100
CELLS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: NDArray[Any]
    where: Callable[[int], str]
    """Names a cell's place, for messages."""

    def fault(self, row: SupportsInt, message: str) -> InputError:
        return InputError(f"{self.where(int(row))}: {message}")

    def reordered(self, order: NDArray[Any]) -> "Column":
        return Column(self.name, self.cells[order], lambda row: self.where(order[row]))


def heading(cell: str) -> str:
    """The form in which headers are compared."""
    return re.sub(r"[\s_-]+", "_", cell.strip().casefold())


def read_sheet(path: Path, required: Sequence[str]) -> tuple[dict[str, Column], list[int]]:
    """The named columns by their `heading`, and the numbers of the filled ones without a name."""
    if path.is_file():
        check_size(str(path), path.stat().st_size, copies=12)
    csv.field_size_limit(max(csv.field_size_limit(), 2**24))
    lines = io.StringIO(re.sub(r"\r+\n?", "\n", read_text(path)))
    delimiter, header, start = _find_header(path, lines, required)
    rows, chunks, numbers = _rows(path, lines, delimiter, header, start), [], []
    while chunk := list(islice(rows, max(1, CELLS_AT_ONCE // len(header)))):
        numbers.append(np.array([number for number, _ in chunk]))
        chunks.append(np.strings.strip(np.array([cells for _, cells in chunk], dtype=TEXT)))
    cells = np.concatenate(chunks) if chunks else np.empty((0, len(header)), dtype=TEXT)
    line = np.concatenate(numbers) if numbers else np.empty(0)

    def column(index: int, name: str) -> Column:
        return Column(
            name, cells[:, index], lambda row: f"{path}, line {line[row]}, column {name!r}"
        )

    columns: dict[str, Column] = {}
    unnamed = []
    for index, name in enumerate(header):
        if re.fullmatch(r"(Unnamed: \d+(\.\d+)?)?", name):
            unnamed += [index + 1] * bool((cells[:, index] != "").any())
        elif heading(name) in columns:
            raise InputError(
                f"{path}, line {start}, column {index + 1}: a column called {name!r} is there "
                "already. Rename or delete one."
            )
        else:
            columns[heading(name)] = column(index, name)
    return columns, unnamed


def _find_header(
    path: Path, lines: Iterator[str], required: Sequence[str]
) -> tuple[str, list[str], int]:
    """The delimiter is whichever one makes a line name the required columns."""
    nearest: tuple[int, int, list[str]] = (0, 1, [])
    for number, line in enumerate(islice(lines, TITLE_LINES), start=1):
        for delimiter in DELIMITERS:
            text = line.strip() if delimiter == " " else line
            cells = [cell.strip() for cell in next(_reader([text], delimiter), [])]
            found = len(set(required) & set(map(heading, cells)))
            # A title may well mention the names, so spaces only count in a bare header.
            if delimiter == " " and len(cells) > len(required):
                continue
            if found == len(required):
                return delimiter, cells, number
            if any(cells) and (found > nearest[0] or not nearest[2]):
                nearest = found, number, cells
    _, number, cells = nearest
    if not cells:
        raise InputError(f"{path} is empty. It needs a header with {listed(list(required))}.")
    lacking = [name for name in required if name not in map(heading, cells)]
    raise InputError(
        f"{path}, line {number}: there is no column {listed(list(map(repr, lacking)))} among "
        f"{listed([repr(cell[:30]) for cell in cells])}. Add it, or rename the one that holds it."
    )


def _reader(lines: Any, delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _rows(
    path: Path, lines: Iterator[str], delimiter: str, header: list[str], start: int
) -> Iterator[tuple[int, list[str]]]:
    reader, width, number = _reader(lines, delimiter), len(header), start + 1
    named = max(index for index, name in enumerate(header) if name) + 1
    open_quote = "a quotation mark is never closed. Close or delete it."
    try:
        for cells in reader:
            here, number = number, start + reader.line_num + 1
            if number > here + 1 and _swallows_rows(cells, delimiter, named):
                raise InputError(f"{path}, line {here}: {open_quote}")
            if not (cells and cells[0].strip()) and not "".join(cells).strip():
                continue
            if len(cells) != width:
                if len(cells) < named or "".join(cells[width:]).strip():
                    raise InputError(
                        f"{path}, line {here}, column {min(len(cells), width) + 1}: the row has "
                        f"{len(cells)} cells, but the header has {named}. Give every row a cell "
                        f"for each column, and quote a cell that holds a {delimiter!r}."
                    )
                cells = (cells + [""] * width)[:width]
            yield here, cells
    except csv.Error:
        raise InputError(f"{path}, line {number}: {open_quote}") from None


def _swallows_rows(cells: list[str], delimiter: str, width: int) -> bool:
    """Whether a cell of several lines holds what look like the following rows."""
    later = [line for cell in cells for line in cell.split("\n")[1:]]
    return any(line.count(delimiter) >= width - 1 for line in later)
