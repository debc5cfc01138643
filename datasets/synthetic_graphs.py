from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from fedbench import Dataset, GraphData, param

FEATURES, FEWEST_NODES, MOST_NODES = 8, 6, 12


class SyntheticGraphs(Dataset):
    """Generated rings, whose class shows in their features and chords. It is not real data."""

    graphs: int = param(240, minimum=2, maximum=1_000_000, doc="number of graphs")
    classes: int = param(3, minimum=2, maximum=FEATURES, doc="number of classes")
    seed: int = param(0, minimum=0, doc="picks the graphs, which are the same for all run seeds")

    def defaults(self, protocol: str) -> Mapping[str, object]:
        return {"task": "graph"}

    def read(self, paths: Sequence[Path]) -> GraphData:
        rng = np.random.default_rng(self.seed)
        labels = rng.permutation(self.graphs) % self.classes
        sizes = rng.integers(FEWEST_NODES, MOST_NODES + 1, self.graphs)
        graph_of = np.repeat(np.arange(self.graphs), sizes)
        nodes, first = np.arange(len(graph_of)), (sizes.cumsum() - sizes)[graph_of]
        ring, chords = (
            np.stack([nodes, first + (nodes - first + step) % sizes[graph_of]], axis=1)
            for step in (1, 3)
        )
        has_chord = rng.random(len(nodes)) < labels[graph_of] / self.classes
        features = rng.standard_normal((len(nodes), FEATURES)) + np.eye(FEATURES)[labels[graph_of]]
        return GraphData.from_graphs(
            features, np.vstack([ring, chords[has_chord]]), graph_of, labels
        )
