from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedbench import GraphData, InputError, Noise, param

from ._matrix_file import read_matrix


class Matrix(Noise):
    """Your own transition matrix, from a CSV file.

    Row i, column j is the probability that a node of class i shows the label j. There is one row
    and one column for each class, and each row sums to 1. They are matched to a graph's classes by
    name, and without names by the data set's order.
    """

    file: Path = param(doc="a CSV file; a header row and a column of names are optional")

    def check(self) -> None:
        wrong = 1 - read_matrix(self.file).to_numpy().diagonal()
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
        order = self._order(list(matrix.index), graph)
        return np.take(matrix.to_numpy()[np.ix_(order, order)], graph.labels, axis=0)

    def _order(self, names: list[str], graph: GraphData) -> list[int]:
        """Each class's row."""
        given = [name.casefold().removesuffix(".0") for name in names]
        from_0, from_1 = ([str(n + first) for n in range(graph.classes)] for first in (0, 1))
        if sorted(names) == sorted(graph.class_names):
            return list(map(names.index, graph.class_names))
        for classes in ([name.casefold() for name in graph.class_names], from_0, from_1):
            if sorted(given) == sorted(classes):
                return list(map(given.index, classes))
        if not graph.class_names:
            return list(range(graph.classes))
        raise InputError(
            f"{self.file} names the classes {', '.join(names)}, but the graph has "
            f"{', '.join(graph.class_names)}. Use the graph's names."
        )
