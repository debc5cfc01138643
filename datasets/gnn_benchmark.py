"""The Coauthor and Amazon graphs, with features turned into 0 and 1 as PyG does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from fedbench import DataFile, Dataset, GraphData

from ._checksums import data_file
from ._defaults import Imbalanced

ADDRESS = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"


class GnnBenchmark(Dataset):
    path: ClassVar[str]
    licence = (
        "MIT, © 2018 Maximilian Mumme, Oleksandr Shchur, Technical University of Munich; "
        "it may not cover the underlying data."
    )
    citation = (
        "Shchur, Mumme, Bojchevski and Günnemann. Pitfalls of Graph Neural Network Evaluation. "
        "2018. Data: Microsoft Academic Graph, KDD Cup 2016 (Coauthor); McAuley et al., "
        "SIGIR 2015 (Amazon)."
    )

    def files(self) -> Sequence[DataFile]:
        return [data_file(self.path, ADDRESS)]

    def read(self, paths: Sequence[Path]) -> GraphData:
        # PyG's reader makes the features dense, which takes over 1 GB on Physics.
        with np.load(paths[0]) as file:
            edges = np.stack(_matrix(file, "adj").nonzero(), axis=1)
            return GraphData.from_edges(_matrix(file, "attr") > 0, edges, file["labels"])


def _matrix(file: Any, name: str) -> Any:
    parts = tuple(file[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
    return sparse.csr_array(parts, shape=tuple(file[f"{name}_shape"]))


class CS(GnnBenchmark, Imbalanced):
    """Coauthor-CS: 18,333 authors in 15 fields of very unequal size."""

    path = "CS/raw/ms_academic_cs.npz"


class Physics(GnnBenchmark, Imbalanced):
    """Coauthor-Physics: 34,493 authors in 5 fields of very unequal size."""

    path = "Physics/raw/ms_academic_phy.npz"


class Amazon(GnnBenchmark):
    def defaults(self, protocol: str) -> Mapping[str, object]:
        return {"rounds": 200, "local_steps": 2} if protocol == "personalized" else {}


class Photo(Amazon):
    """Amazon-Photo: 7,650 products in 8 categories, linked if bought together."""

    path = "Photo/raw/amazon_electronics_photo.npz"


class Computers(Amazon):
    """Amazon-Computers: 13,752 products in 10 categories, linked if bought together."""

    path = "Computers/raw/amazon_electronics_computers.npz"
