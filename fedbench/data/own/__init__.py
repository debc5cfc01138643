"""A user's own graph: a folder of two spreadsheets, an .npz file, or a PyG `Data`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from ...errors import InputError
from ...plugins.choice import Choice, relative
from ..dataset import Dataset
from ..graph_data import GraphData
from .folder import read_folder
from .tensors import read_data, read_npz

GIVEN = "given"
"""The partition and the split that a graph brings along."""


class OwnGraph(Dataset):
    """Read at once, since its columns decide some settings. It is never cached."""

    graph: ClassVar[GraphData]

    def defaults(self, protocol: str) -> Mapping[str, object]:
        brought = {"partition": self.graph.given.clients, "split": self.graph.given.roles}
        settings = {name: GIVEN for name, column in brought.items() if column is not None}
        # The papers' scalings were made for words, and would spoil columns of other units.
        features = {} if protocol == "standard" else {"features": "raw"}
        return {"component": "all", **features, **settings}

    def read(self, paths: Sequence[Path]) -> GraphData:
        return self.graph


@dataclass(frozen=True)
class OwnChoice(Choice[OwnGraph]):
    path: Path | None = None

    def typed_from(self, folder: Path) -> str:
        if self.path is None:
            return self.name
        text = relative(self.path, folder)
        return text if "/" in text else f"./{text}"


def choose_own(source: Any) -> OwnChoice:
    """`source` is a path or a `Data`."""
    if isinstance(source, Path):
        path = source.expanduser().resolve()
        name, graph = path.name, _read(source.expanduser())
    else:
        name = source.name if isinstance(getattr(source, "name", None), str) else "graph"
        path, graph = None, read_data(source, name)
    plugin = OwnGraph()
    vars(plugin)["graph"] = graph
    # The data's hash covers all that the reader decides, and so stands for its code.
    return OwnChoice(name, plugin, None, "", {"content": graph.digest}, path=path)


def _read(path: Path) -> GraphData:
    if path.is_dir():
        return read_folder(path)
    if not path.exists():
        raise InputError(f"there is no file or folder {str(path)!r}. Check the path.")
    if path.suffix.lower() != ".npz":
        raise InputError(
            f"{path} is no .npz file. For spreadsheets, name the folder that holds nodes.csv and "
            "edges.csv."
        )
    return read_npz(path)
