from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fedbench import Dataset, GraphData, InputError, check_size, param

ON_TOPIC = 0.2
"""The share of a node's words that come from its class's part of the vocabulary."""
SEPARATION = 1.5
"""The length of a class's mean among dense features, in standard deviations of their noise."""


class Synthetic(Dataset):
    """A generated graph with planted classes. It needs no files, and is not real data."""

    nodes: int = param(2000, minimum=2, maximum=100_000_000, doc="number of nodes")
    degree: float = param(4.0, minimum=0, doc="mean degree, before repeated edges merge")
    features: int = param(256, minimum=1, doc="number of features")
    classes: int = param(5, minimum=2, doc="number of classes")
    homophily: float = param(0.8, minimum=0, maximum=1, doc="share of edges within a class")
    density: float = param(
        0.05, above=0, maximum=1, doc="about the share of words present; 1 gives Gaussian features"
    )
    seed: int = param(0, minimum=0, doc="picks the graph, which is the same for all run seeds")

    def check(self) -> None:
        if self.classes > self.nodes or self.degree >= self.nodes:
            raise InputError(f"{self.nodes} nodes are too few for those classes and that degree.")

    def read(self, paths: Sequence[Path]) -> GraphData:
        entry_bytes = 4 if self.density == 1 else 16 * self.density
        check_size("this graph", self.nodes * (entry_bytes * self.features + 16 * self.degree), 3)
        rng = np.random.default_rng(self.seed)
        labels = rng.permutation(self.nodes) % self.classes
        features = self._gaussian if self.density == 1 else self._words
        return GraphData.from_edges(features(labels, rng), self._edges(labels, rng), labels)

    def _edges(self, labels: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        count = round(self.nodes * self.degree / 2)
        source = rng.integers(self.nodes, size=count)
        offset = np.where(
            rng.random(count) < self.homophily, 0, rng.integers(1, self.classes, count)
        )
        wanted = (labels[source] + offset) % self.classes
        by_class, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
        target = by_class[(sizes.cumsum() - sizes)[wanted] + rng.integers(sizes[wanted])]
        return np.stack([source, target], axis=1)

    def _gaussian(self, labels: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        means = rng.standard_normal((self.classes, self.features), dtype=np.float32)
        means *= SEPARATION / np.linalg.norm(means, axis=1, keepdims=True)
        features: NDArray[Any] = rng.standard_normal((self.nodes, self.features), dtype=np.float32)
        features += means[labels]
        return features

    def _words(self, labels: NDArray[Any], rng: np.random.Generator) -> Any:
        node = np.repeat(np.arange(self.nodes), max(1, round(self.density * self.features)))
        word = rng.integers(self.features, size=len(node))
        own_word = (word - word % self.classes + labels[node]) % self.features
        word = np.where(rng.random(len(node)) < ON_TOPIC, own_word, word)
        return sparse.csr_array(
            (np.ones(len(node), bool), (node, word)), (self.nodes, self.features)
        )
