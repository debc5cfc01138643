"""The networks and losses with which FedSage+ invents a node's missing neighbours."""

import torch
from torch import Tensor, nn

from fedbench import Graph, dropout

DROPOUT = 0.5


class TwoLayers(nn.Module):
    """A small GCN, whose input is a graph's features followed by any generated rows."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, 32)))
        self.second = nn.Parameter(nn.init.xavier_uniform_(torch.empty(32, outputs)))
        self.first_bias = nn.Parameter(torch.zeros(32))
        self.second_bias = nn.Parameter(torch.zeros(outputs))

    def forward(
        self, graph: Graph, generated: Tensor | None = None, edges: Tensor | None = None
    ) -> Tensor:
        projected = graph.x @ self.first
        if generated is not None and edges is not None and len(generated):
            projected = torch.cat([projected, generated @ self.first])
            graph = Graph(projected, edges)
        hidden = (graph.propagation @ projected + self.first_bias).relu()
        hidden = dropout(hidden, DROPOUT, self.training)
        return graph.propagation @ (hidden @ self.second) + self.second_bias


class Generator(nn.Module):
    def __init__(self, features: int, most: int) -> None:
        super().__init__()
        self.width, self.most = features, most
        self.encoder, self.counter = TwoLayers(features, 128), nn.Linear(128, 1)
        self.painter = nn.Sequential(
            *(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 2048), nn.ReLU()),
            *(nn.Dropout(DROPOUT), nn.Linear(2048, most * features), nn.Tanh()),
        )

    def forward(self, graph: Graph) -> tuple[Tensor, Tensor, Tensor]:
        """Each node's estimate of its missing neighbours; the new nodes; and whose each is."""
        embeddings = self.encoder(graph).relu()
        estimates = self.counter(embeddings).relu()[:, 0]
        counts = estimates.detach().nan_to_num(0).clamp(max=self.most).long()
        parents = torch.repeat_interleave(counts)
        if not len(parents):  # the painter holds nearly all parameters, and can rest
            return estimates, embeddings.new_zeros(0, self.width), parents
        seeds = embeddings[counts > 0]
        painted = self.painter(seeds + torch.randn_like(seeds)).view(len(seeds), self.most, -1)
        return estimates, painted[torch.arange(self.most) < counts[counts > 0, None]], parents


def nearest_error(generated: Tensor, targets: Tensor, counts: Tensor) -> Tensor:
    """The sum over generated rows of the mean squared error to the nearest of their targets.

    `targets` is rows by slots by features, and a row uses its first `counts` slots, at least one.
    """
    errors = (generated.detach()[:, None] - targets).square_().mean(dim=2)
    unused = torch.arange(targets.shape[1]) >= counts[:, None]
    nearest = errors.masked_fill(unused, torch.inf).argmin(dim=1)
    return (generated - targets[torch.arange(len(targets)), nearest]).square().mean(dim=1).sum()
