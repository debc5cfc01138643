"""Rows of features, dense or sparse, and a graph that has gained nodes."""

import torch
from scipy import sparse
from torch import Tensor

from fedbench import Graph, SparseMatrix

Features = Tensor | SparseMatrix


def rows_of(x: Features, rows: Tensor) -> Features:
    if isinstance(x, Tensor):
        return x[rows]
    return SparseMatrix.from_scipy(x.to_scipy()[rows.numpy(force=True)])


def stacked(parts: list[Features]) -> Features:
    """Sparse if the first part is."""
    if isinstance(parts[0], Tensor):
        return torch.cat([part.to_dense() for part in parts])
    blocks = [
        sparse.csr_array(part.numpy(force=True)) if isinstance(part, Tensor) else part.to_scipy()
        for part in parts
    ]
    return SparseMatrix.from_scipy(sparse.vstack(blocks))


def linked(graph: Graph, own: Tensor, new: Tensor) -> Tensor:
    """The graph's edges, and links both ways from own nodes to new ones, which count from 0."""
    links = torch.stack([own, new + graph.size])
    return torch.cat([graph.edges, links, links.flip(0)], dim=1)


def enlarged(graph: Graph, features: Features, own: Tensor, new: Tensor) -> Graph:
    """The new nodes come last, so labels and predictions keep their rows."""
    return Graph(stacked([graph.x, features]), linked(graph, own, new)) if len(own) else graph
