from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedbench import GraphData, InputError, Noise


class NoNoise(Noise):
    """Every label is the true one."""

    def probabilities(self, graph: GraphData, rng: np.random.Generator) -> NDArray[Any]:
        return np.eye(graph.classes)[graph.labels]

    def is_clean(self) -> bool:
        return True

    def check(self) -> None:
        if self.spread:
            raise InputError("there is no rate to spread. Use a noise model that has one.")
