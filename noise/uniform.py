from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedbench import GraphData, RateNoise


class Uniform(RateNoise):
    """A wrong label is any of the other classes, all equally likely."""

    def probabilities(self, graph: GraphData, rng: np.random.Generator) -> NDArray[Any]:
        true = np.eye(graph.classes)[graph.labels]
        return np.where(true, 1 - self.rate, self.rate / (graph.classes - 1))
