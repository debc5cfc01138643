from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedbench import GraphData, InputError, Noise, param

from ._matrix_file import read_matrix


class Matrix(Noise):
    """Your own transition matrix, from a CSV file.

    Row i, column j is the probability that a node of class i shows the label j. There is one row
    and one column for each class, in the data set's order, and each row sums to 1.
    """

    file: Path = param(doc="a CSV file; a header row and a column of names are optional")

    def check(self) -> None:
        wrong = 1 - read_matrix(self.file).diagonal()
        room = np.minimum(wrong, 1 - wrong)[wrong > 0].min(initial=1)
        if self.spread > room + 1e-9:
            raise InputError(
                f"a spread of {self.spread:g} takes a class's rate outside 0 to 1. "
                f"Use at most {room:g}."
            )

    def probabilities(self, graph: GraphData, rng: np.random.Generator) -> NDArray[Any]:
        matrix = read_matrix(self.file)
        if len(matrix) != graph.classes:
            raise InputError(
                f"{self.file} is {len(matrix)} by {len(matrix)}, but the graph has {graph.classes} "
                "classes. Give one row and one column for each class."
            )
        return np.take(matrix, graph.labels, axis=0)
