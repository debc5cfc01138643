from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedbench import GraphData, RateNoise


class Random(RateNoise):
    """Each class's wrong labels go to the others in random proportions, new for each seed."""

    citation = "Wang et al. NoisyGL. NeurIPS 2024 Datasets and Benchmarks."

    def probabilities(self, graph: GraphData, rng: np.random.Generator) -> NDArray[Any]:
        identity = np.eye(graph.classes)
        wrong = rng.random(identity.shape) * (1 - identity)
        matrix = (1 - self.rate) * identity + self.rate * wrong / wrong.sum(axis=1, keepdims=True)
        return np.take(matrix, graph.labels, axis=0)
