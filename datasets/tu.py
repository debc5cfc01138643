"""Collections of small graphs, each graph with a label."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from fedbench import DataFile, Dataset, GraphData

from ._checksums import data_file

ADDRESS = "https://www.chrsmrrs.com/graphkerneldatasets"


class TU(Dataset):
    """A node's features are its type, as in PyG, or its degree where there are no types."""

    folder: ClassVar[str]
    parts: ClassVar = ["A", "graph_indicator", "graph_labels", "node_labels"]
    licence = "None is stated."
    citation = (
        "Morris, Kriege, Bause, Kersting, Mutzel and Neumann. TUDataset: A Collection of Benchmark "
        "Datasets for Learning with Graphs. ICML GRL+ workshop 2020."
    )

    def defaults(self, protocol: str) -> Mapping[str, object]:
        return {"task": "graph"}

    def files(self) -> Sequence[DataFile]:
        names, archive = (
            [f"{self.folder}_{p}.txt" for p in self.parts],
            f"{ADDRESS}/{self.folder}.zip",
        )
        known = (data_file(f"{self.folder}/raw/{name}", ADDRESS) for name in names)
        return [
            DataFile(file.path, archive, file.sha256, f"{self.folder}/{name}")
            for file, name in zip(known, names, strict=True)
        ]

    def read(self, paths: Sequence[Path]) -> GraphData:
        edges, graph_of, *columns = (np.loadtxt(path, np.int64, delimiter=",") for path in paths)
        labels, *types = (np.unique(each, return_inverse=True)[1] for each in columns)
        features = np.eye(types[0].max() + 1)[types[0]] if types else None
        return GraphData.from_graphs(features, edges - 1, graph_of - 1, labels)


class Mutag(TU):
    """188 molecules, mutagenic or not (Debnath et al., 1991)."""

    folder = "MUTAG"


class Proteins(TU):
    """1,113 proteins, enzymes or not (Borgwardt et al., 2005; Dobson and Doig, 2003)."""

    folder = "PROTEINS"


class Enzymes(TU):
    """600 enzymes in six classes (Borgwardt et al., 2005; Schomburg et al., 2004)."""

    folder = "ENZYMES"


class NCI1(TU):
    """4,110 compounds, active against a cancer or not (Wale and Karypis, 2006)."""

    folder = "NCI1"


class BZR(TU):
    """405 ligands of the benzodiazepine receptor (Sutherland, O'Brien and Weaver, 2003)."""

    folder = "BZR"


class COX2(TU):
    """467 inhibitors of cyclooxygenase-2 (Sutherland, O'Brien and Weaver, 2003)."""

    folder = "COX2"


class IMDBBinary(TU):
    """1,000 actors' networks, from two genres of film (Yanardag and Vishwanathan, 2015)."""

    folder = "IMDB-BINARY"
    parts: ClassVar = TU.parts[:3]
