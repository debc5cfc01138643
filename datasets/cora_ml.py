from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

from fedbench import DataFile, GraphData, InputError

from .gnn_benchmark import GnnBenchmark

ADDRESS = "https://github.com/abojchevski/graph2gauss/raw/master/data/cora_ml.npz"


class CoraML(GnnBenchmark):
    """2,995 papers on machine learning in 7 topics, with words turned into 0 and 1 as PyG does."""

    licence = "MIT, © 2018 Aleksandar Bojchevski; it may not cover the underlying data."
    citation = (
        "Bojchevski and Günnemann. Deep Gaussian Embedding of Graphs. ICLR 2018. Data: McCallum "
        "et al., 2000."
    )

    def files(self) -> Sequence[DataFile]:
        # No checksum of it is known. Nothing is unpickled, and `read` checks its size.
        return [DataFile("cora_ml/raw/cora_ml.npz", ADDRESS, ())]

    def read(self, paths: Sequence[Path]) -> GraphData:
        try:
            graph = super().read(paths)
        except (BadZipFile, EOFError, KeyError, OSError, ValueError) as error:
            raise InputError(f"{paths[0]} is damaged ({error}). Replace it.") from None
        if (*graph.features.shape, graph.adjacency.nnz) != (2995, 2879, 2 * 8158):
            raise InputError(f"{paths[0]} is not Cora-ML. Replace it.")
        return graph
