"""A third party's plug-ins, written against the first release."""

import numpy as np
import torch

import fedbench


class AnchoredClient(fedbench.Client):
    def label_count(self):
        return len(self.labels)

    def loss(self, out):
        distance = fedbench.squared_distance(self.model, self.received)
        self.log(distance=distance, progress=self.clock.progress)
        return super().loss(out) + self.method.pull * distance

    def fit(self):
        upload = super().fit()
        self.flag(self.infer().logits[self.labels.nodes].argmax(dim=1) != self.labels.y)
        return upload - self.received


class AnchoredServer(fedbench.Server):
    def setup(self):
        self.log(labels=sum(peer.call(AnchoredClient.label_count) for peer in self.peers))

    def aggregate(self, uploads):
        step = fedbench.Weights.mean(uploads.values(), [peer.weight for peer in uploads])
        self.weights = self.weights + step


class Anchored(fedbench.Method):
    """Sends updates instead of weights."""

    citation = "None."
    departures = ("None.",)
    marks = ("outside",)
    client = AnchoredClient
    server = AnchoredServer

    pull: float = fedbench.param(0.01, search=(0.01, 0.1), minimum=0, doc="towards the download")


class Ring(fedbench.Dataset):
    nodes: int = fedbench.param(60, minimum=10)

    def read(self, paths):
        nodes = np.arange(self.nodes)
        edges = np.stack([nodes, (nodes + 2) % self.nodes], axis=1)
        return fedbench.GraphData.from_edges(np.eye(2)[nodes % 2], edges, nodes % 2)


class Shift(fedbench.RateNoise):
    def probabilities(self, graph, rng):
        same = np.eye(graph.classes)[graph.labels]
        return (1 - self.rate) * same + self.rate * np.roll(same, 1, axis=1)


class Stripes(fedbench.Partitioner):
    def assign(self, graph, clients, rng):
        return np.array_split(np.arange(graph.size), clients)


class ShallowModel(fedbench.Model):
    def __init__(self, features, width, outputs):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(features, width) / features)
        self.last = torch.nn.Linear(width, outputs)

    def forward(self, graph):
        hidden = (graph.propagation @ (graph.x @ self.weight)).relu()
        return fedbench.Output(self.last(fedbench.dropout(hidden, 0.5, self.training)), hidden)


class Shallow(fedbench.Backbone):
    def build(self, features, outputs):
        return ShallowModel(features, self.hidden, outputs)
