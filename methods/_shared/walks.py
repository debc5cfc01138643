"""Random walks."""

import numpy as np
import torch
from torch import Tensor

from fedbench import Graph

BLOCK, MOST_WALKS = 512, 4096


def return_chances(graph: Graph, steps: int, most: int = MOST_WALKS) -> Tensor:
    """The diagonals of the propagation's first powers, which are those of its random walk.

    Nodes that are `most` apart share a walk. Random signs cancel their effect on average.
    """
    chances, everyone = torch.zeros(graph.size, steps), torch.arange(graph.size)
    signs = torch.tensor(np.random.default_rng(0).choice([-1, 1], graph.size), dtype=chances.dtype)
    for block in range(-(-min(graph.size, most) // BLOCK)):
        nodes = everyone[everyone % most // BLOCK == block]
        columns = nodes % BLOCK
        walk = torch.zeros(graph.size, min(BLOCK, len(nodes)))
        walk[nodes, columns] = signs[nodes]
        for step in range(steps):
            walk = graph.propagation @ walk
            chances[nodes, step] = walk[nodes, columns] * signs[nodes]
    return chances
