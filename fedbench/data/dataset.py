"""The base class of data sets."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from ..plugins.plugin import Kind, Plugin
from .graph_data import GraphData
from .sources import DataFile


class Dataset(Plugin):
    """A graph with one label per node, or many graphs with a label each."""

    plugin_kind = Kind.DATASETS
    licence: ClassVar[str] = ""

    def defaults(self, protocol: str) -> Mapping[str, object]:
        """Settings that replace the protocol's on this graph, such as `{"metric": "macro_f1"}`."""
        return {}

    def client_count(self) -> int:
        """How many real clients the graph names, for the partition `given`."""
        return 0

    def files(self) -> Sequence[DataFile]:
        """The files that `read` needs. The engine finds or downloads them, and checks them."""
        return ()

    def read(self, paths: Sequence[Path]) -> GraphData:
        """Makes the graph from the verified `files`, which come in the same order."""
        raise NotImplementedError
