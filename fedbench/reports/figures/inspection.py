"""The picture of `fedbench inspect`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from ...errors import InputError
from ...files import write_output
from ..tables.inspection import Inspection
from . import rendered
from .style import COLOURS, FAINT, Drawing, canvas, shade


def draw_clients(inspections: Sequence[Inspection], path: Path) -> None:
    """With several settings, the files are numbered in the order of the tables."""
    if (format := path.suffix[1:].lower()) not in ("png", "pdf"):
        raise InputError(f"cannot tell the format of {path}. End it in .png or .pdf.")
    for number, (_, files) in enumerate(rendered(_drawings(inspections), [format]), start=1):
        stem = f"{path.stem}-{number}" if len(inspections) > 1 else path.stem
        write_output(path.with_stem(stem), files[format])


def _drawings(inspections: Sequence[Inspection]) -> Iterator[Drawing]:
    for each in inspections:
        clients, rows = each.clients, range(len(each.clients))
        drawing = canvas("clients", each.title, 11, min(12, 0.28 * len(clients) + 2))
        classes, edges, noise = drawing.figure.subplots(1, 3, sharey=True, width_ratios=[3, 2, 1.2])
        is_small = len(clients) <= 36 and len(each.classes) <= 15
        counts = np.array([client.class_counts for client in clients], dtype=float)
        image = shade(classes, counts, ".0f" if is_small else None, vmin=0)
        if is_small:
            is_long = max(map(len, each.classes)) > 3
            classes.set_xticks(range(len(each.classes)), each.classes, rotation=90 * is_long)
        else:
            drawing.figure.colorbar(image, ax=classes)
            classes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if len(clients) <= 36:
            classes.set_yticks(rows, [client.name for client in clients])
        classes.set(title="Nodes of each class", xlabel="Class", ylabel="Client")
        kept = [client.edges for client in clients]
        edges.barh(rows, kept, color=COLOURS[0])
        edges.barh(rows, [client.cut_edges for client in clients], left=kept, color=FAINT)
        edges.set_title("Edges kept (blue) and cut (grey)")
        noise.barh(rows, [client.noise_rate or 0 for client in clients], color=COLOURS[1])
        noise.set(title="Wrong training labels", xlim=(0, 1), ylim=(len(clients) - 0.5, -0.5))
        yield drawing
