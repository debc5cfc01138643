from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from scipy.stats import truncnorm

from fedbench import GraphData, RateNoise

DEVIATION = 0.1


class Instance(RateNoise):
    """Each node has its own chance of a wrong label, and its features decide which.

    The chance is normal around the rate, with a deviation of 0.1, truncated to 0 to 1. That lifts
    the realised rate above a small nominal one. The wrong label follows the softmax of x W_y over
    the other classes, where W_y is a random matrix for each true class.
    """

    citation = "After Xia et al., NeurIPS 2020, as in NoisyGL (Wang et al., NeurIPS 2024)."

    def probabilities(self, graph: GraphData, rng: np.random.Generator) -> NDArray[Any]:
        limits = -self.rate / DEVIATION, (1 - self.rate) / DEVIATION
        chance = truncnorm.rvs(*limits, self.rate, DEVIATION, (graph.size, 1), random_state=rng)
        scores = np.zeros((graph.size, graph.classes))
        for label in range(graph.classes):
            nodes = np.flatnonzero(graph.labels == label)
            matrix = rng.standard_normal((graph.features.shape[1], graph.classes))
            scores[nodes] = graph.features[nodes] @ matrix
        true = np.eye(graph.classes, dtype=bool)[graph.labels]
        wrong = softmax(np.where(true, -np.inf, scores), axis=1)
        return np.asarray(true * (1 - chance) + chance * wrong)
