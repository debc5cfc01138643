from collections import deque
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ...seeds import Rng
from ..arrays import Array, groups
from ..graph_data import GraphData
from ..partitioner import Partitioner


class Louvain(Partitioner):
    """Louvain communities, cut and packed into clients of nearly equal size."""

    citation = (
        "Blondel, Guillaume, Lambiotte and Lefebvre. Fast Unfolding of Communities in Large "
        "Networks. J. Stat. Mech. 2008. The packing is that of FedTAD (Zhu et al., IJCAI 2024)."
    )
    departures = (
        "The slack on a client's size is min(20, half the even share), so that small graphs work.",
        "A piece that fits nowhere goes to the smallest client.",
        "A client that would stay empty takes a piece from the largest one that has several.",
    )

    follows_edges = True

    def assign(self, graph: GraphData, clients: int, rng: Rng) -> Sequence[Array]:
        return pack(communities(graph, rng), clients)


def communities(graph: GraphData, rng: Rng) -> list[Array]:
    from sknetwork import clustering

    if graph.adjacency.nnz == 0:
        return groups(np.arange(graph.size))
    # The library's own ordering of clusters uses an unstable sort, which differs between CPUs.
    louvain = clustering.Louvain(
        modularity="newman",
        shuffle_nodes=True,
        sort_clusters=False,
        return_probs=False,
        return_aggregate=False,
        random_state=int(rng.integers(2**31)),
    )
    return groups(louvain.fit_predict(sparse.csr_matrix(graph.adjacency)))


def pack(communities: Sequence[Array], clients: int) -> list[Array]:
    """Fills one client after another with pieces of communities, largest piece first."""
    share = sum(map(len, communities)) // clients
    slack = min(20, share // 2)
    held: list[list[Array]] = [[] for _ in range(clients)]
    sizes = [0] * clients
    waiting = deque(range(clients))  # the open clients; the first is being filled
    for piece in sorted(_cut(communities, share - slack), key=len, reverse=True):
        while len(waiting) > 1 and sizes[waiting[0]] >= share:
            waiting.popleft()
        fitting = (client for client in waiting if sizes[client] + len(piece) < share + slack)
        chosen = next(fitting, None)
        if chosen is None:
            chosen = min(range(clients), key=sizes.__getitem__)
        if chosen in waiting:
            waiting.rotate(-waiting.index(chosen))
        held[chosen].append(piece)
        sizes[chosen] += len(piece)
    for pieces in held:
        if not pieces:
            donor = max((p for p in held if len(p) > 1), key=lambda p: sum(map(len, p)))
            pieces.append(donor.pop(1))
    return [np.concatenate(pieces) for pieces in held]


def _cut(communities: Sequence[Array], most: int) -> list[Array]:
    queue, pieces = deque(communities), []
    while queue:
        nodes = queue.popleft()
        pieces.append(nodes[:most])
        if len(nodes) > most:
            queue.append(nodes[most:])
    return pieces
