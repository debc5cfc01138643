"""Score against the noise rate, the client count, or any other numeric setting."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from ...plugins.items import parse_item
from .. import phrases
from ..columns import Cell, Column
from ..statistics import margin
from ..view import RULES, View
from .style import Drawing, Line, lines


def against_settings(board: Sequence[Column], view: View) -> Iterator[Drawing]:
    yield from _against_noise(board, view)
    numeric = (k for c in board for k, v in c.facts.items() if type(v) in (int, float))
    for key in dict.fromkeys(key for key in numeric if not key.startswith("noise ")):
        for group in _alike(board, lambda name, key=key: name == key):  # type: ignore[misc]
            points = {float(str(c.facts[key])): c for c in group if key in c.facts}
            if len(points) > 1:
                yield _figure(
                    key,
                    key.replace("_", " ").capitalize(),
                    _place(group[0], board, key),
                    points,
                    view,
                )


def _against_noise(board: Sequence[Column], view: View) -> Iterator[Drawing]:
    for group in _alike(board, lambda name: name.startswith("noise")):
        kinds: dict[str, dict[float, Column]] = defaultdict(dict)
        for column in group:
            if isinstance(rate := column.facts.get("noise rate"), int | float):
                kinds[str(replace(parse_item(column.example.noise), value=None))][rate] = column
        clean = dict(zip([0.0], (c for c in group if c.example.noise == "none"), strict=False))
        for kind, points in kinds.items():
            if len(points | clean) > 1:
                place = f"{kind} noise, {_place(group[0], board, 'noise')}"
                yield _figure("noise", "Noise rate", place, points | clean, view)


def _alike(board: Sequence[Column], may_differ: Callable[[str], bool]) -> list[list[Column]]:
    groups = defaultdict(list)
    for column in board:
        groups[repr(sorted((k, v) for k, v in column.facts.items() if not may_differ(k)))].append(
            column
        )
    return list(groups.values())


def _place(column: Column, board: Sequence[Column], axis: str) -> str:
    keys = [key for key in (*phrases.GRID, *phrases.telling(column, board)) if key != axis]
    return ", ".join(phrases.fact(key, column.facts[key]) for key in keys)


def _figure(key: str, axis: str, place: str, points: Mapping[float, Column], view: View) -> Drawing:
    cells: dict[str, dict[float, Cell]] = defaultdict(dict)
    for x, column in sorted(points.items(), reverse=True):
        for cell in column.cells:
            cells[str(phrases.name(cell))][x] = cell
    example = next(iter(points.values())).example
    return score_lines(f"{key} {place}", place, axis, view.quantity(example), cells, view)


def score_lines(
    name: str,
    place: str,
    axis: str,
    quantity: str,
    cells: Mapping[str, Mapping[float, Cell]],
    view: View,
) -> Drawing:
    """A cell without a score leaves a gap in its line."""
    xs = sorted({x for each in cells.values() for x in each})
    series, baseline = {}, None
    for label, each in cells.items():
        scores = [list(each[x].scores.values()) if x in each else [] for x in xs]
        series[label] = Line(
            xs, [fmean(s) if s else float("nan") for s in scores], list(map(margin, scores))
        )
        if all(cell.method == view.baseline for cell in each.values()):
            baseline = label
    title = f"{place}: at {RULES[view.select]}, with 95% intervals"
    drawing, panels = lines(name, title, (axis, f"{quantity} (%)"), series, baseline)
    positive = [x for x in xs if x > 0]
    for panel in panels[:1]:  # the others share its axis
        if positive and positive[-1] >= 30 * positive[0]:
            panel.set_xscale("symlog", linthresh=positive[0], linscale=0.7)
            panel.autoscale_view()
            panel.minorticks_off()
        if len(xs) <= (10 if len(panels) == 1 else 5):
            panel.set_xticks(xs, [f"{x:g}" for x in xs])
    return drawing
