"""Citation networks: papers with word vectors, classified by topic."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from fedbench import DataFile, Dataset, GraphData

from ._checksums import data_file

ADDRESS = "https://github.com/kimiyoung/planetoid/raw/master/data"
PARTS = ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")


class Planetoid(Dataset):
    folder: ClassVar[str]
    licence = "MIT, © 2016 Zhilin Yang; it may not cover the underlying data."
    citation = (
        "Yang, Cohen and Salakhutdinov. Revisiting Semi-Supervised Learning with Graph Embeddings. "
        "ICML 2016. Data: Sen et al., Collective Classification in Network Data, AI Magazine 2008; "
        "Namata et al., MLG 2012 (PubMed)."
    )

    def files(self) -> Sequence[DataFile]:
        stem = f"{self.folder}/raw/ind.{self.folder.lower()}"
        return [data_file(f"{stem}.{part}", ADDRESS) for part in PARTS]

    def read(self, paths: Sequence[Path]) -> GraphData:
        with warnings.catch_warnings(action="ignore"):  # the pickles use old NumPy and SciPy names
            from torch_geometric.io import read_planetoid_data

            data = read_planetoid_data(str(paths[0].parent), self.folder)
        return GraphData.from_edges(data.x.numpy(), data.edge_index.T.numpy(), data.y.numpy())


class Cora(Planetoid):
    """2,708 machine-learning papers in 7 classes."""

    folder = "Cora"


class CiteSeer(Planetoid):
    """3,327 computer-science papers in 6 classes."""

    folder = "CiteSeer"


class PubMed(Planetoid):
    """19,717 papers on diabetes in 3 classes."""

    folder = "PubMed"
