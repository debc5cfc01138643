"""A FedAvg round with nothing but its kernels: no messages, streams, hooks, logs or metrics."""

import torch
from torch.nn.functional import one_hot

from fedbench.models.kernels.fused_gcn import backward, forward
from fedbench.models.kernels.supervised import Field


class BareFedAvg:
    """Takes the data, models and optimisers of a federation's clients."""

    def __init__(self, federation):
        self.clients = [self._client(client) for client in federation.clients]
        self.shares = [peer.weight for peer in federation.peers]
        self.weights = list(federation.server.weights.values())

    @staticmethod
    def _client(client):
        labels, parameters = client.labels, list(client.model.parameters())
        field = Field(client.graph, labels.nodes, labels.y, 2)
        return field, one_hot(labels.y, labels.classes).float(), parameters, client.optimizer

    @torch.no_grad()
    def round(self):
        for field, targets, parameters, optimizer in self.clients:
            torch._foreach_copy_(parameters, self.weights)
            for _ in range(3):
                out, (x,), _ = forward(field.x @ parameters[0], field.hops, 0.5, parameters)
                logits = out.logits
                rows = logits.index_select(0, field.nodes).softmax(dim=1).sub_(targets)
                gradient = torch.zeros_like(logits).index_add_(0, field.nodes, rows.div_(len(rows)))
                found = backward(gradient, [field.x, x], field.hops, 0.5, parameters[2:3])
                for parameter, each in zip(parameters, found, strict=True):
                    parameter.grad = each
                optimizer.step()
        torch._foreach_zero_(self.weights)
        for share, (_, _, parameters, _) in zip(self.shares, self.clients, strict=True):
            torch._foreach_add_(self.weights, parameters, alpha=share)
        return [
            forward(graph.x @ self.weights[0], [graph.propagation] * 2, 0, self.weights)[0]
            for graph in (field.graph for field, *_ in self.clients)
        ]
