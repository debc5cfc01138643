"""Makes a graph from a user's features, edges and per-node columns, whatever file held them."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

import numpy as np
from scipy import sparse

from ...errors import InputError
from ...sheets import Column
from ...wording import counted, listed, natural
from ..arrays import Array
from ..graph_data import Given, GraphData
from ..splits import Role
from .numbers import MISSING

SPECIAL = ("label", "client", "split", "true_label")
MOST_NODES, MOST_FEATURES, MOST_CLASSES = 50_000_000, 1_000_000, 1_000
INDICATORS = 8192
RARE = 2
"""Nodes. A name that has no more, and looks like a common one, may be a slip."""
ROLES = {
    **dict.fromkeys(("train", "training"), Role.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), Role.VAL),
    **dict.fromkeys(("test", "testing"), Role.TEST),
    "": Role.UNUSED,
}

logger = logging.getLogger("fedbench")


def say(source: object, message: str) -> None:
    logger.warning("%s: %s", source, message)


def assemble(
    source: object, features: Any, edges: Array, columns: Mapping[str, Column], names: Array | None
) -> GraphData:
    size = len(columns["label"].cells)
    check_shape(source, size, features.shape[1])
    filled = {key: column for key, column in columns.items() if (column.cells != "").any()}
    if "label" not in filled:
        raise InputError(f"{source}, column 'label': no node has a label. Fill in some.")
    for key in sorted(columns.keys() - filled.keys()):
        say(source, f"ignored the empty column {key!r}.")
    class_names, labels = _classes(source, filled["label"])
    true_labels = clients = roles = None
    client_names: list[str] = []
    if "true_label" in filled:
        true_labels = _true_labels(source, filled["true_label"], class_names, labels)
    if "client" in filled:
        client_names, clients = _numbered(filled["client"])
        _mention_doubtful(source, client_names, clients, "client")
        for row in np.flatnonzero(clients < 0):
            raise filled["client"].fault(row, "the cell is empty. Give every node a client.")
    if "split" in filled:
        roles = _roles(source, filled["split"], labels, true_labels)
    graph = GraphData.from_edges(_with_features(source, features), edges, labels)
    loops = int((edges[:, 0] == edges[:, 1]).sum())
    if repeats := len(edges) - loops - graph.adjacency.nnz // 2:
        say(source, f"dropped {counted(repeats, 'edge')} given twice or in both directions.")
    if loops:
        say(source, f"dropped {counted(loops, 'self-loop')}.")
    return replace(
        graph,
        classes=len(class_names),
        given=Given(names, clients, roles, true_labels),
        class_names=tuple(class_names),
        client_names=tuple(client_names),
    )


def check_shape(source: object, nodes: int, features: int) -> None:
    if nodes > MOST_NODES or features > MOST_FEATURES:
        raise InputError(
            f"{source} has {nodes:,} nodes and {features:,} features, and the limits are "
            f"{MOST_NODES:,} and {MOST_FEATURES:,}. Use a part of it."
        )


def _numbered(column: Column) -> tuple[list[str], Array]:
    """The distinct texts in order, and each cell's number among them; -1 for an empty cell."""
    cells = column.cells.tolist()
    distinct = set(cells) - {""}
    # pandas writes whole numbers as 1.0 once their column has a gap.
    is_padded = all(
        text[-2:] in (".0", ",0") and text[:-2].lstrip("-").isdecimal() for text in distinct
    )
    texts = {text: text[:-2] if is_padded else text for text in distinct}
    names = sorted(set(texts.values()), key=natural)
    numbers = {name: number for number, name in enumerate(names)}
    return names, np.array([numbers[texts[cell]] if cell else -1 for cell in cells])


def _classes(source: object, column: Column) -> tuple[list[str], Array]:
    names, labels = _numbered(column)
    first, labelled = int(np.argmax(labels >= 0)), int((labels >= 0).sum())
    if len(names) == 1:
        raise column.fault(first, f"every label is {names[0]!r}. Give two classes or more.")
    if len(names) > min(MOST_CLASSES, max(20, labelled / 2)):
        raise column.fault(
            first,
            f"{labelled:,} nodes have {len(names):,} different labels, which are too many to be "
            f"classes (the limit is {MOST_CLASSES:,}). Put each node's class in this column.",
        )
    if labelled < len(labels):
        say(source, f"{len(labels) - labelled:,} of {len(labels):,} nodes have no label.")
    _mention_doubtful(source, names, labels, "class")
    return names, labels


def _mention_doubtful(source: object, names: list[str], numbers: Array, kind: str) -> None:
    """Names are text, so `NA` is one and `Cat` is not `cat.`, but that may be a slip."""
    folded = [normalize("NFKC", name).casefold().rstrip(".") for name in names]
    counts = Counter(folded)
    sizes = np.bincount(numbers[numbers >= 0]).tolist()
    common = {f for f, size in zip(folded, sizes, strict=True) if size > 5 * RARE}
    odd = [
        repr(name)
        for name, f, size in zip(names, folded, sizes, strict=True)
        if f in MISSING or counts[f] > 1 or (size <= RARE and _is_misspelt(f, common))
    ]
    if odd:
        say(source, f"each of {listed(odd)} is taken as a {kind} of its own.")


def _is_misspelt(name: str, common: set[str]) -> bool:
    """Names with digits, such as `ward 11` and `ward 12`, are alike on purpose."""
    return not any(map(str.isdigit, name)) and bool(get_close_matches(name, common, 1, 0.8))


def _true_labels(source: object, column: Column, class_names: list[str], labels: Array) -> Array:
    """Adds to `class_names` any class that no given label has."""
    names, numbers = _numbered(column)
    if new := [name for name in names if name not in class_names]:
        if len(new) == len(names) or len(class_names) + len(new) > MOST_CLASSES:
            raise column.fault(
                int(np.argmax(numbers == names.index(new[0]))),
                f"{new[0]!r} is not among the labels. Name the classes as column 'label' does.",
            )
        say(source, f"{listed(list(map(repr, new)))} occur only as true labels.")
        class_names += new
    if unknown := int(((numbers < 0) & (labels >= 0)).sum()):
        say(source, f"{counted(unknown, 'label')} without a true_label will be taken as right.")
    return np.where(numbers < 0, labels, np.array(list(map(class_names.index, names)))[numbers])


def _roles(source: object, column: Column, labels: Array, true_labels: Array | None) -> Array:
    words = [cell.casefold() for cell in column.cells.tolist()]
    for row, word in enumerate(words):
        if word not in ROLES:
            raise column.fault(
                row, f"{column.cells[row]!r} is no split. Write train, val or test, or nothing."
            )
    roles = np.array([ROLES[word] for word in words], dtype=np.int8)
    needed = labels if true_labels is None else np.where(roles == Role.TEST, true_labels, labels)
    if unused := int(((needed < 0) != (roles == Role.UNUSED)).sum()):
        say(source, f"{unused:,} nodes lack a label or a split, and neither train nor are scored.")
    roles[needed < 0] = Role.UNUSED
    for role in (Role.TRAIN, Role.TEST):
        if role not in roles:
            word = role.name.lower()
            raise InputError(f"{source}, column 'split': no labelled node is {word!r}. Mark some.")
    if Role.VAL not in roles:
        say(source, "no node is 'val', so the last round is always the selected one.")
    return roles


def _with_features(source: object, features: Any) -> Any:
    size, width = features.shape
    if width == 0:
        width = min(size, INDICATORS)
        shared = f", one of {width:,} that nodes share in turn" if width < size else ""
        say(source, f"there are no features, so each node gets an indicator{shared}.")
        return sparse.csr_array((np.ones(size), np.arange(size) % width, np.arange(size + 1)))
    return features
