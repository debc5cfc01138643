"""A folder with nodes.csv and edges.csv."""

import unicodedata
from difflib import get_close_matches
from itertools import repeat
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...sheets import TEXT, Column, read_sheet
from ...wording import listed, natural
from ..arrays import Array
from ..graph_data import GraphData
from .assemble import SPECIAL, assemble, check_shape, say
from .features import features_of

TOTALS = ("total", "totals", "grand total", "sum", "average", "mean", "summe", "gesamt", "totale")
SUFFIXES = (".csv", ".tsv", ".txt", ".csv.txt", ".csv.csv")


def read_folder(folder: Path) -> GraphData:
    nodes_file, edges_file = _find(folder, "nodes"), _find(folder, "edges")
    columns, unnamed = read_sheet(nodes_file, ["id", "label"])
    if unnamed:
        say(nodes_file, f"ignored column {listed(list(map(str, unnamed)))}, which has no name.")
    ids = _composed(columns.pop("id"))
    check_shape(nodes_file, len(ids.cells), len(columns))
    order = _order_by_id(nodes_file, ids)
    if ids.cells[-1].casefold().rstrip(":") in TOTALS and not columns["label"].cells[-1]:
        raise ids.fault(-1, f"{ids.cells[-1]!r} looks like a row of totals. Delete or rename it.")
    special = {
        key: _composed(columns.pop(key)).reordered(order) for key in SPECIAL if key in columns
    }
    for key in sorted(set(SPECIAL) - special.keys()):
        for near in get_close_matches(key, columns, cutoff=0.85):
            name = columns[near].name
            say(
                nodes_file, f"{name!r} is read as a feature. If it is the {key}, rename it {key!r}."
            )
    features = features_of(nodes_file, list(columns.values()), order)
    names = ids.cells[order].tolist()
    edges = _edges(edges_file, nodes_file, {name: node for node, name in enumerate(names)})
    return assemble(folder, features, edges, special, np.array(names))


def _find(folder: Path, stem: str) -> Path:
    try:
        names = {path.name.lower(): path for path in sorted(folder.iterdir())}
    except OSError as error:
        raise InputError(f"cannot read {folder} ({error.strerror}).") from None
    for suffix in SUFFIXES:
        if stem + suffix in names:
            return names[stem + suffix]
    raise InputError(
        f"{folder} has no {stem}.csv. Save nodes.csv (id, label) and edges.csv (source, target) "
        "there; for a graph without edges, a header is enough."
    )


def _composed(column: Column) -> Column:
    """An accented letter is one text, whether it was saved as one character or as two."""
    cells = [unicodedata.normalize("NFC", cell) for cell in column.cells.tolist()]
    return Column(column.name, np.array(cells, dtype=TEXT), column.where)


def _order_by_id(path: Path, column: Column) -> Array:
    ids, first = column.cells.tolist(), dict[str, int]()
    if not ids:
        raise InputError(f"{path} has a header but no nodes. Add a row for each node.")
    for row, name in enumerate(ids):
        if not name:
            raise column.fault(row, "the cell is empty. Give every node an id.")
        if first.setdefault(name, row) != row:
            earlier = column.where(first[name]).removeprefix(f"{path}, ").partition(",")[0]
            raise column.fault(row, f"the id {name!r} is on {earlier} too. Give each node one row.")
    return np.array(sorted(range(len(ids)), key=lambda row: natural(ids[row])))


def _edges(path: Path, nodes_file: Path, numbers: dict[str, int]) -> Array:
    columns, unnamed = read_sheet(path, ["source", "target"])
    ends = []
    for column in (columns.pop("source"), columns.pop("target")):
        nodes = np.fromiter(map(numbers.get, column.cells.tolist(), repeat(-1)), np.int64)
        for row in np.flatnonzero(nodes < 0):
            name = unicodedata.normalize("NFC", column.cells[row])
            if name not in numbers:
                raise column.fault(
                    row,
                    f"{name!r} is no id in {nodes_file.name}. Add that node or delete the edge; "
                    "ids are text, so 007, 7 and 7.0 differ.",
                )
            nodes[row] = numbers[name]
        ends.append(nodes)
    if extra := [
        *(repr(each.name) for each in columns.values()),
        *(f"column {n}" for n in unnamed),
    ]:
        say(path, f"ignored {listed(extra)}; edges are undirected and unweighted.")
    return np.stack(ends, axis=1)
