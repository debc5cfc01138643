from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedbench import GraphData, RateNoise


class Pair(RateNoise):
    """A wrong label is always the class before: i becomes i - 1, and 0 the last class."""

    def probabilities(self, graph: GraphData, rng: np.random.Generator) -> NDArray[Any]:
        true = np.eye(graph.classes)[graph.labels]
        return (1 - self.rate) * true + self.rate * np.roll(true, -1, axis=1)
