"""A user's own graph, from files or from Python objects, with the keys that say how to read it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...errors import InputError, match_name
from ...plugins.choice import Choice, relative
from ...plugins.fingerprint import digest
from ...plugins.items import parse_item
from ..dataset import Dataset
from ..graph_data import GIVEN, GraphData
from . import formats
from .account import Account
from .collections import collected, is_collection, joined
from .keys import Keys
from .tables import read_tables
from .tensors import read_data, read_npz

DOMINANT = 0.8
"""With a class above this share of the labels, guessing has nearly the accuracy of learning."""
LARGE_COLUMN = 10
"""In root mean square. The papers' protocols cannot train on such raw values."""
TABLE_FILES = {".xlsx": formats.from_workbook} | dict.fromkeys(
    (".gml", ".graphml"), formats.from_graph_file
)


class OwnGraph(Dataset, Keys):
    """Read at once, since its columns decide some settings. It is never cached."""

    graph: ClassVar[GraphData]

    def defaults(self, protocol: str) -> Mapping[str, object]:
        graph, x = self.graph, self.graph.features
        brought = {"partition": graph.given.clients, "split": graph.given.roles}
        settings = {name: GIVEN for name, column in brought.items() if column is not None}
        sizes = np.bincount(graph.labels[graph.labels >= 0])
        if protocol != "standard":
            # The papers' scalings were made for words, and would spoil columns of other units.
            is_large = (x * x).mean(axis=0).max() > LARGE_COLUMN**2
            settings["features"] = "balanced" if is_large else "raw"
        elif sizes.max() > DOMINANT * sizes.sum():
            settings |= {"metric": "average_precision", "balance": "classes"}
        return {"component": "all", "task": "graph" if graph.beneath else "node", **settings}

    def client_count(self) -> int:
        return len(self.graph.client_names)

    def read(self, paths: Sequence[Path]) -> GraphData:
        return self.graph


@dataclass(frozen=True)
class OwnChoice(Choice[OwnGraph]):
    path: Path | None = None

    def typed_from(self, folder: Path) -> str:
        if self.path is None:
            return self.item
        text = relative(self.path, folder)
        return (text if "/" in text else f"./{text}") + self.item.removeprefix(self.name)


def read_graph(source: Any, /, name: str | None = None, **keys: object) -> OwnChoice:
    """Reads a graph of your own, for `datasets`. `keys` are those that may follow its path.

    `source` is a path, a pair of DataFrames (nodes, edges), a networkx graph, a PyG `Data`,
    or a list of `Data` with one label each.
    """
    plugin = OwnGraph().changed(**{match_name("key", k, Keys.params): v for k, v in keys.items()})
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    own_name = path.resolve().name if path else getattr(source, "name", None)
    name = name or (own_name if own_name and isinstance(own_name, str) else "graph")
    graph = vars(plugin)["graph"] = _read(path or source, name, plugin)
    # The data's hash covers all that the reader decides, and so stands for its code. Results also
    # show the user's names, so a change of those counts as an edit.
    ids = [] if graph.given.names is None else graph.given.names.tolist()
    code = digest([graph.class_names, graph.client_names, ids])
    return OwnChoice(
        name, plugin, None, code, {"content": graph.digest}, path=path and path.resolve()
    )


def split_keys(text: str) -> tuple[str, Mapping[str, str]]:
    """A path, which may have a colon of its own, and the keys after it."""
    path, *rest = re.split(r":(?=\s*[\w-]+\s*=)", text, maxsplit=1)
    return path.strip(), parse_item(f"graph:{rest[0]}").options if rest else {}


def is_graph(source: object) -> bool:
    """Whether a Python object is one graph, and no list of data sets."""
    if is_collection(source):
        return True
    if isinstance(source, tuple | list):
        return any(isinstance(each, pd.DataFrame) for each in source)
    names = ("edge_index", "edge_types", "adjacency", "iloc")
    return not isinstance(source, type | Dataset) and any(hasattr(source, n) for n in names)


def _read(source: Any, name: str, keys: Keys) -> GraphData:
    if isinstance(source, Path):
        suffix = source.suffix.lower()
        if not source.exists():
            raise InputError(f"there is no file or folder {str(source)!r}. Check the path.")
        if source.is_dir():
            nodes, edges = formats.from_folder(source, keys)
        elif suffix == ".npz":
            return read_npz(source, keys)
        elif suffix in TABLE_FILES:
            nodes, edges = TABLE_FILES[suffix](source, keys)
        else:
            raise InputError(
                f"{source} is no .npz, .xlsx, .graphml or .gml file. For two tables, name the "
                "folder that holds nodes.csv and edges.csv."
            )
        return read_tables(source, nodes, edges, keys)
    if is_collection(source):
        data, column = joined(source, name, keys)
        graph = collected(read_data(data, name, keys), column, data.x is not None)
        return replace(graph, account=Account().of(graph, keys.label or "y"))
    if hasattr(source, "edge_index"):
        return read_data(source, name, keys)
    if hasattr(source, "nbunch_iter"):
        nodes, edges = formats.from_networkx(source, name)
    elif isinstance(source, tuple | list) and [type(x) for x in source] == [pd.DataFrame] * 2:
        nodes, edges = (
            formats.from_frame(x, f"{name}'s {n}")
            for x, n in zip(source, formats.NEEDED, strict=True)
        )
    else:
        raise InputError(
            f"a {type(source).__name__} is no graph that fedbench reads. Give a path, a pair of "
            "DataFrames (nodes, edges), a networkx graph or a PyG Data of one type of node."
        )
    return read_tables(name, nodes, edges, keys)
