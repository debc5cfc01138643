"""Score against one of a method's parameters, and a heat map for two."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from ...plugins.params import show
from .. import formatting
from ..columns import Cell, Column, in_order
from ..view import View
from .style import Drawing, canvas, shade
from .trends import score_lines


def against_parameters(board: Sequence[Column], view: View) -> Iterator[Drawing]:
    for column in board:
        place, quantity = formatting.title(column, board), view.quantity(column.example)
        for method, cells in _by_method(column).items():
            varied = [k for k in _values(cells[0]) if len({_values(c).get(k) for c in cells}) > 1]
            mapped = set[str]()
            for pair in combinations(varied, 2):
                grid = _largest_slice(cells, pair)
                sides = [{key[axis] for key in grid} for axis in (0, 1)]
                if min(map(len, sides)) > 1 and len(grid) >= sum(map(len, sides)):
                    mapped.update(pair)
                    yield _heat_map(method, place, pair, grid, quantity, view)
            for key in (key for key in varied if key not in mapped):
                points = {x: cell for (x,), cell in _largest_slice(cells, (key,)).items()}
                if len(points) > 1 and all(type(x) in (int, float) for x in points):
                    series = {view.label(method): points}
                    if method != view.baseline and (baseline := column.cell(view.baseline)):
                        series[str(formatting.name(baseline))] = dict.fromkeys(points, baseline)
                    name = f"sweep {method} {key} {place}"
                    title = f"{view.label(method)}: {place}"
                    yield score_lines(name, title, key, quantity, series, view)


def _values(cell: Cell) -> dict[str, Any]:
    row = cell.rows[0]
    # A method's `lr` of None stands for the run's.
    return {k: row.settings.get(k) if v is None else v for k, v in row.parameters["method"].items()}


def _by_method(column: Column) -> dict[str, list[Cell]]:
    groups = defaultdict(list)
    for cell in column.cells:
        groups[":".join(part for part in cell.method.split(":") if "=" not in part)].append(cell)
    return groups


def _largest_slice(cells: Sequence[Cell], keys: Sequence[str]) -> dict[tuple[Any, ...], Cell]:
    """The most cells that differ in nothing but `keys`, by their values of those."""
    slices: dict[str, dict[tuple[Any, ...], Cell]] = defaultdict(dict)
    for cell in sorted(cells, key=lambda cell: (len(cell.method), cell.method)):
        values = _values(cell)
        place = tuple(values.pop(key, None) for key in keys)
        slices[repr(sorted(values.items()))][place] = cell
    return max(slices.values(), key=len)


def _heat_map(
    method: str,
    place: str,
    keys: Sequence[str],
    grid: dict[tuple[Any, ...], Cell],
    quantity: str,
    view: View,
) -> Drawing:
    ys, xs = (sorted({key[axis] for key in grid}, key=in_order) for axis in (0, 1))
    means = [[cell.whole_mean if (cell := grid.get((y, x))) else None for x in xs] for y in ys]
    title = f"{view.label(method)}: {place}: at {view.when}"
    drawing = canvas(
        f"heat {' '.join(keys)} {method}: {place}",
        title,
        max(5, 0.6 * len(xs) + 2),
        0.4 * len(ys) + 2,
    )
    panel = drawing.figure.subplots()
    image = shade(
        panel, [[float("nan") if m is None else m for m in line] for line in means], ".1f"
    )
    panel.set_xticks(range(len(xs)), list(map(show, xs)))
    panel.set_yticks(range(len(ys)), list(map(show, ys)))
    panel.set(xlabel=keys[1], ylabel=keys[0])
    drawing.figure.colorbar(image, label=f"{quantity} (%)")
    return drawing
