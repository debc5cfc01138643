"""Score against a setting: the noise rate, the client count, the backbone or any other."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from ...plugins.specs import parse_item
from .. import formatting
from ..columns import Cell, Column, differs, in_order
from ..statistics import margin
from ..view import View
from .style import Drawing, Line, lines

STRENGTHS = {
    "noise": ("rate", "Noise rate"),
    "attack": ("share", "Share of malicious clients"),
    "corrupt": ("rate", "Corruption rate"),
}


def against_settings(board: Sequence[Column], view: View) -> Iterator[Drawing]:
    for trouble in STRENGTHS:
        yield from _against_strength(trouble, board, view)
    settings = (key for column in board for key in ("clients", *column.example.all_settings))
    for key in dict.fromkeys(key for key in settings if key not in STRENGTHS):
        if len({column.facts.get(key) for column in board}) == 1:
            continue
        for group in alike(board, [key]):
            found = {column.facts[key]: column for column in group if key in column.facts}
            if len(found) > 1:
                yield _against(
                    key, found, ", ".join(formatting.place(group[0], board, [key])), view
                )


def _against(key: str, found: Mapping[object, Column], place: str, view: View) -> Drawing:
    axis = key.replace("_", " ").capitalize()
    if all(type(value) in (int, float) for value in found):
        return _figure(key, axis, place, {float(str(x)): c for x, c in found.items()}, view)
    names = sorted(found, key=in_order)
    drawing = _figure(key, axis, place, {x: found[name] for x, name in enumerate(names)}, view)
    for panel in drawing.figure.axes:
        panel.set_xticks(range(len(names)), list(map(str, names)), rotation=20, ha="right")
    return drawing


def _against_strength(trouble: str, board: Sequence[Column], view: View) -> Iterator[Drawing]:
    parameter, axis = STRENGTHS[trouble]
    for group in alike(board, [trouble]) if len({c.facts[trouble] for c in board}) > 1 else ():
        kinds: dict[str, dict[float, Column]] = defaultdict(dict)
        for column in group:
            rate = column.example.parameters.get(trouble, {}).get(parameter)
            if isinstance(rate, int | float):
                item = parse_item(str(column.facts[trouble]))
                kinds[str(replace(item, value=None))][rate] = column
        clean = dict(zip([0.0], (c for c in group if c.facts[trouble] == "none"), strict=False))
        for kind, points in kinds.items():
            if len(points | clean) > 1:
                place = ", ".join(
                    [f"{kind} {trouble}", *formatting.place(group[0], board, [trouble])]
                )
                yield _figure(trouble, axis, place, points | clean, view)


def alike(board: Sequence[Column], may_differ: Collection[str]) -> list[list[Column]]:
    """The columns in groups that differ in nothing else."""
    keys = {k for column in board for k in column.facts if k.split()[0] not in may_differ}
    groups: list[list[Column]] = []
    for column in board:
        fitting = (g for g in groups if not any(differs(key, g[0], column) for key in keys))
        if group := next(fitting, None):
            group.append(column)
        else:
            groups.append([column])
    return groups


def _figure(key: str, axis: str, place: str, points: Mapping[float, Column], view: View) -> Drawing:
    cells: dict[str, dict[float, Cell]] = defaultdict(dict)
    for x, column in sorted(points.items(), reverse=True):
        for cell in column.cells:
            cells[str(formatting.name(cell))][x] = cell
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
    """Draw the means. A cell that lacks a run's score leaves a gap in its line."""
    xs = sorted({x for each in cells.values() for x in each})
    series, baseline = {}, None
    for label, each in cells.items():
        whole = {x: cell.scores for x, cell in each.items() if not cell.unscored}
        scores = [list(whole.get(x, {}).values()) for x in xs]
        series[label] = Line(
            xs, [fmean(s) if s else float("nan") for s in scores], list(map(margin, scores))
        )
        if all(cell.method == view.baseline for cell in each.values()):
            baseline = label
    title = f"{place}: at {view.when}, with 95% intervals"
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
