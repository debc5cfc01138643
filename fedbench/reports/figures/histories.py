"""Figures that need the runs' records: learning curves, logged values and mixing matrices."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from ...errors import InputError, match_name
from ...results.record import Record, Row
from ...wording import natural
from .. import formatting
from ..columns import Column
from ..statistics import margin
from ..tables.target import megabytes_by_round, warn_of_missing_curves
from ..view import View
from .style import COLOURS, Drawing, Line, canvas, lines, shade

MIXING = "mixing"
CLIENT_STYLES = {
    "entry": (COLOURS[0], "-"),
    "clean client": (COLOURS[0], "-"),
    "noisy client": (COLOURS[4], "--"),
    "malicious client": (COLOURS[1], ":"),
}


def logged_names(
    rows: Iterable[Row], record: Callable[[Row], Record], asked: Sequence[str]
) -> list[str]:
    if not asked:
        return []
    known = sorted({name for row in rows for name in record(row).diagnostics} - {MIXING})
    if not known:
        raise InputError("--logged needs the runs' records, and runs/ holds none. Leave it out.")
    return (
        known if list(asked) == ["all"] else [match_name("logged value", n, known) for n in asked]
    )


def from_records(
    board: Sequence[Column], view: View, record: Callable[[Row], Record], logged: Sequence[str]
) -> Iterator[Drawing]:
    warn_of_missing_curves(board, record)
    for column in board:
        place, example = formatting.title(column, board), column.example
        records = {str(formatting.name(c)): list(map(record, c.rows)) for c in column.cells}
        baseline = str(formatting.name(cell)) if (cell := column.cell(view.baseline)) else None
        curve = f"{'val' if view.validation else 'test'}_{view.metric or example.metric}"
        rounds = max(len(r.curves.get(curve, [])) for each in records.values() for r in each)
        curves = {}
        for method, each in records.items():
            scores = [_continued(r, curve, rounds) for r in each if curve in r.curves]
            # A mean ends with its shortest run, rather than go on without one that diverged.
            end = min(map(len, scores), default=0)
            curves[method] = [enumerate(run[:end], 1) for run in scores]
        yield from _by_round(
            f"curves {place}", place, f"{view.quantity(example)} (%)", curves, baseline
        )
        yield from _by_traffic(place, f"{view.quantity(example)} (%)", curve, records, baseline)
        for name in logged:
            series = {
                k: [r.diagnostics[name] for r in each if name in r.diagnostics]
                for k, each in records.items()
            }
            runs = {
                k: [zip(s["round"], s["value"], strict=True) for s in each]
                for k, each in series.items()
                if each and not _is_vector(each[0])
            }
            for method, each in records.items():
                for first in [r for r in each if _is_vector(r.diagnostics.get(name))][:1]:
                    yield _by_client(name, method, place, first)
            yield from _by_round(f"logged {name} {place}", place, name, runs, baseline)
        for method, each in records.items():
            for first in [r for r in each if MIXING in r.diagnostics][:1]:
                matrix = np.array(first.diagnostics[MIXING]["value"][-1], dtype=float)
                if matrix.ndim == 2:
                    yield _mixing(method, place, matrix, first.row)


def _continued(record: Record, curve: str, rounds: int) -> list[float | None]:
    """Return a run's scores by round. If its server stopped early, the last one goes on holding."""
    scores = record.curves.get(curve, [])
    if record.row.score_last is None:  # it was cut short, by divergence or by --patience
        return scores
    return scores + scores[-1:] * (rounds - len(scores))


def _by_round(
    name: str,
    place: str,
    quantity: str,
    runs: Mapping[str, Iterable[Iterable[tuple[int, Any]]]],
    baseline: str | None,
) -> Iterator[Drawing]:
    series = {}
    for method, each in runs.items():
        values = defaultdict(list)
        for number, value in (point for run in each for point in run):
            # A matrix is drawn as its mean.
            if np.isfinite(mean := np.array(value, dtype=float).mean() if value != [] else np.nan):
                values[number].append(float(mean))
        if rounds := sorted(values):
            seeds = [values[number] for number in rounds]
            series[method] = Line(rounds, list(map(fmean, seeds)), list(map(margin, seeds)))
    if series:
        title = f"{place}: mean over seeds, with 95% intervals"
        drawing, panels = lines(name, title, ("Round", quantity), series, baseline)
        panels[0].xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        yield drawing


def _is_vector(series: Mapping[str, list[Any]] | None) -> bool:
    """Return whether a vector of one length was logged in every round."""
    shapes = {np.shape(value) for value in series["value"]} if series else set()
    return len(shapes) == 1 and len(shapes.pop()) == 1


def _by_client(name: str, method: str, place: str, record: Record) -> Drawing:
    """Return a line for each entry of a logged vector, at one seed."""
    series, clients = record.diagnostics[name], record.clients
    values = np.array(series["value"], dtype=float).T
    kinds = ["entry"] * len(values)
    if len(rates := clients.get("noise_rate", [])) == len(values):
        is_malicious = clients.get("is_malicious", [False] * len(rates))
        kinds = [
            "malicious client" if attacks else "noisy client" if rate else "clean client"
            for attacks, rate in zip(is_malicious, rates, strict=True)
        ]
    title = f"{method}: {place}, seed {record.row.seed}"
    drawing = canvas(f"logged {name} {method} {place}", title, 7, 4)
    panel, rounds, handles = drawing.figure.subplots(), np.array(series["round"]), {}
    for kind, line in zip(kinds, values, strict=True):
        colour, dashes = CLIENT_STYLES[kind]
        known = ~np.isnan(line)  # a client may sit out a round
        style: dict[str, Any] = {
            "color": colour,
            "linestyle": dashes,
            "marker": "." if known.sum() < 12 else "",
        }
        (handles[kind],) = panel.plot(rounds[known], line[known], linewidth=1, **style)
    panel.set(xlabel="Round", ylabel=name)
    panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    drawing.figure.legend(list(handles.values()), list(handles), loc="outside right center")
    return drawing


def _by_traffic(
    place: str, quantity: str, curve: str, records: Mapping[str, list[Record]], baseline: str | None
) -> Iterator[Drawing]:
    series = {}
    for method, each in records.items():
        known = [r for r in each if any(megabytes_by_round(r)) and any(r.curves.get(curve, []))]
        # As far as all of its runs got
        sent = list(zip(*map(megabytes_by_round, known), strict=False))
        scores: list[Any] = list(zip(*(r.curves[curve] for r in known), strict=False))
        if sent:
            means = list(map(fmean, sent)), list(map(fmean, scores))
            series[method] = Line(*means, list(map(margin, scores)))
    if series:
        title, labels = (
            f"{place}: mean over seeds, with 95% intervals",
            ("Traffic so far (MB)", quantity),
        )
        yield lines(f"bytes {place}", title, labels, series, baseline)[0]


def _mixing(method: str, place: str, matrix: Any, row: Row) -> Drawing:
    title = f"{method}: {place}, seed {row.seed}, last round"
    drawing = canvas(f"mixing {method} {place}", title, 6, 5)
    panel = drawing.figure.subplots()
    image = shade(panel, matrix, ".2f" if len(matrix) <= 12 else None, vmin=0)
    names = sorted(row.client_scores or (), key=natural)
    if len(names) == len(matrix) <= 30:
        panel.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 2 else 0)
        panel.set_yticks(range(len(names)), names)
    panel.set(xlabel="Client whose upload is mixed in", ylabel="Client whose model is made")
    drawing.figure.colorbar(image, label="Share")
    return drawing
