import gzip
import io
import logging
import warnings
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedbench import DataFile, Dataset, GraphData, InputError

ARCHIVE = "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"
NODES, FEATURES, CLASSES = 169_343, 128, 40
LARGEST_TEXT = 2**30


class Arxiv(Dataset):
    """169,343 computer-science papers in 40 subject areas, with citations taken as undirected.

    OGB's split by year is not used.
    """

    citation = (
        "Hu, Fey, Zitnik, Dong, Ren, Liu, Catasta and Leskovec. Open Graph Benchmark: Datasets for "
        "Machine Learning on Graphs. NeurIPS 2020. Data: Microsoft Academic Graph."
    )
    licence = "ODC-BY."

    def defaults(self, protocol: str) -> Mapping[str, object]:
        if protocol != "personalized":
            return {}
        return {"rounds": 200, "local_steps": 2, "features": "raw", "split": "0.05/0.475/0.475"}

    def files(self) -> Sequence[DataFile]:
        # OGB publishes no checksum. The files are plain numbers, so `read` checks their shapes.
        return [
            DataFile(f"ogbn_arxiv/raw/{name}.csv.gz", ARCHIVE, (), f"arxiv/raw/{name}.csv.gz")
            for name in ("node-feat", "edge", "node-label")
        ]

    def read(self, paths: Sequence[Path]) -> GraphData:
        features = _table(paths[0], np.float32, FEATURES)
        edges, labels = _table(paths[1], np.int64, 2), _table(paths[2], np.int64, 1)[:, 0]
        if labels.max() >= CLASSES:
            raise InputError(f"{paths[2]} has labels beyond the {CLASSES} classes. Replace it.")
        graph = GraphData.from_edges(features, edges, labels)
        if graph.size != NODES:
            logging.getLogger("fedbench").warning(
                "%s holds %d nodes, but the published ogbn-arxiv has %d.",
                *(paths[0].parent, graph.size, NODES),
            )
        return graph


def _table(path: Path, dtype: type, columns: int) -> NDArray[Any]:
    try:
        with gzip.open(path) as file:
            text = file.read(LARGEST_TEXT + 1)
        if len(text) > LARGEST_TEXT:
            raise ValueError("it unpacks to over 1 GB")
        with warnings.catch_warnings(action="error"):  # NumPy only warns of an empty file
            table: NDArray[Any] = np.loadtxt(io.BytesIO(text), dtype, delimiter=",", ndmin=2)
    except (OSError, EOFError, zlib.error, ValueError, UserWarning) as error:
        raise InputError(f"{path} is damaged ({error}). Replace it.") from None
    if table.shape[1] != columns:
        raise InputError(f"{path} has {table.shape[1]} columns, not {columns}. Replace it.")
    return table
