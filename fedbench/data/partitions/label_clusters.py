from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...seeds import Rng
from ..arrays import Array, groups
from ..graph_data import GraphData
from ..partitioner import Partitioner
from .louvain import communities


class LabelClusters(Partitioner):
    """Louvain communities, joined into clients by k-means on their shares of each class.

    Clients so differ strongly in their classes, and in their sizes.
    """

    citation = (
        "Li, Zhu, Pang, Yan, Yan, Li, Wu, Zhang, Li and Wang. OpenFGL: A Comprehensive Benchmark "
        "for Federated Graph Learning. VLDB 2025, where it is called Louvain Plus."
    )
    follows_edges = True

    def assign(self, graph: GraphData, clients: int, rng: Rng) -> Sequence[Array]:
        from sklearn.cluster import KMeans

        found = communities(graph, rng)
        labels = (graph.labels[nodes] for nodes in found)
        counts = np.array(
            [np.bincount(each[each >= 0], minlength=graph.classes) for each in labels]
        )
        shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        if (distinct := len(np.unique(shares, axis=0))) < clients:
            raise InputError(
                f"its communities have {distinct} mixes of classes. Use fewer clients."
            )
        owner = KMeans(clients, n_init=1, random_state=int(rng.integers(2**31))).fit_predict(shares)
        return [np.concatenate([found[k] for k in members]) for members in groups(owner)]
