from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.optim import Adam

from fedbench import (
    BatchedClient,
    Graph,
    Method,
    Model,
    Peer,
    Server,
    Weights,
    call_all,
    param,
)

from .._shared.losses import kl, node_losses
from .._shared.neighbours import as_rows, nearest_graph
from .._shared.walks import return_chances

NOISE, DECAY = 32, 5e-4


class TADClient(BatchedClient):
    method: "FedTAD"

    def reliability(self) -> Tensor:
        """For each class, how much its training nodes resemble their neighbours (phi)."""
        topology = return_chances(self.graph, self.method.walk).numpy(force=True)
        rows = sparse.hstack([as_rows(self.graph.x), topology], format="csr")
        rows = sparse.csr_array(rows / np.sqrt(rows.power(2).sum(axis=1))[:, None])
        nodes = self.labels.nodes.numpy(force=True)
        links = self.graph.adjacency()[nodes]
        scores = (1 + rows[nodes].multiply(links @ rows).sum(axis=1)) / (1 + links.sum(axis=1))
        totals = torch.zeros(self.labels.classes)
        return totals.index_add(0, self.labels.y, torch.tensor(scores).float()).clamp(min=0)


class Generator(nn.Module):
    def __init__(self, classes: int, features: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(classes, classes)
        self.layers = nn.Sequential(
            *(nn.Linear(NOISE + classes, 64), nn.Tanh(), nn.Linear(64, 128), nn.Tanh()),
            *(nn.Linear(128, 256), nn.Tanh(), nn.Linear(256, features)),
        )

    def forward(self, noise: Tensor, labels: Tensor) -> Graph:
        x = self.layers(torch.cat([self.embedding(labels), noise], dim=1))
        return nearest_graph(x, 4)  # its five nearest rows include itself


def sameness(noise: Tensor, x: Tensor) -> Tensor:
    """L_div: near 1 if different noise gives the same features."""
    products = torch.pdist(noise).square() / noise.shape[1] * torch.pdist(x, p=1) / x.shape[1]
    return torch.exp(-2 * products.sum() / len(x) ** 2)


class TADServer(Server):
    method: "FedTAD"

    def setup(self) -> None:
        classes, nodes = self.backbone.classes, max(self.method.nodes, self.backbone.classes)
        self.reliability = call_all(self.peers, TADClient.reliability)
        self.labels = (torch.arange(nodes) // (nodes // classes)).clamp(max=classes - 1)
        self.generator, self.student = Generator(classes, self.backbone.features), self.new_model()
        self.teachers = {p: deepcopy(self.student).eval().requires_grad_(False) for p in self.peers}
        self.generator_optimizer = Adam(
            self.generator.parameters(), 1e-3, weight_decay=DECAY, fused=True
        )
        self.optimizer = Adam(
            self.student.parameters(), self.method.server_lr, weight_decay=DECAY, fused=True
        )

    def aggregate(self, uploads: Mapping[Peer, Weights]) -> None:
        super().aggregate(uploads)
        self.weights.load_into(self.student)
        for peer, upload in uploads.items():
            upload.load_into(self.teachers[peer])
        teachers = [self.teachers[peer] for peer in uploads]
        trust = self.trust(list(uploads))[:, self.labels] / self.labels.bincount()[self.labels]
        for _ in range(self.method.iterations):
            noise = torch.randn(len(self.labels), NOISE)
            self.train_generator(noise, teachers, trust)
            self.distil(noise, teachers, trust)
        self.weights = Weights.of(self.student)

    def trust(self, peers: Sequence[Peer]) -> Tensor:
        """Peers by classes (r): each column sums to 1, or to 0 if nobody has the class."""
        reliability = torch.stack([self.reliability[peer.id] for peer in peers])
        return reliability / reliability.sum(dim=0).masked_fill(reliability.sum(dim=0) == 0, 1)

    def train_generator(self, noise: Tensor, teachers: Sequence[Model], trust: Tensor) -> None:
        self.student.eval()
        for _ in range(self.method.generator_steps):
            graph = self.generator(noise, self.labels)
            taught = torch.stack([teacher(graph).logits for teacher in teachers])
            semantic = (trust * node_losses(taught.mT, self.labels.expand_as(trust))).sum()
            diversity = sameness(noise, graph.x)
            loss = self.method.semantic * semantic - self.disagreement(graph, taught, trust)
            loss = loss + self.method.diversity * len(teachers) * diversity
            self.generator_optimizer.zero_grad()
            loss.backward(inputs=list(self.generator.parameters()))
            self.generator_optimizer.step()
            self.log(semantic=semantic, diversity=diversity)

    def distil(self, noise: Tensor, teachers: Sequence[Model], trust: Tensor) -> None:
        with torch.no_grad():
            graph = self.generator(noise, self.labels)
            taught = torch.stack([teacher(graph).logits for teacher in teachers])
        self.student.train()
        for _ in range(self.method.student_steps):
            loss = self.disagreement(graph, taught, trust)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            self.log(distillation=loss)

    def disagreement(self, graph: Graph, taught: Tensor, trust: Tensor) -> Tensor:
        """L_dis, between the student and each teacher's logits."""
        logits, taught = self.student(graph).logits, taught.detach()
        if self.method.distance == "kl":
            return (trust * kl(logits.log_softmax(dim=1), taught.log_softmax(dim=2))).sum()
        return (trust * (logits - taught).abs().mean(dim=2)).sum()


class FedTAD(Method):
    """After averaging, distils the clients' models into the global one on a generated graph.

    A generator makes nodes that the clients' models recognise (L_sem), that vary (L_div), and on
    which the global model disagrees with them (L_dis). The global model then reduces L_dis. For
    each class, a client counts by how much its nodes of that class resemble their neighbours.
    """

    citation = (
        "Zhu, Li, Wu, Wu, Hu and Li. FedTAD: Topology-aware Data-free Knowledge Distillation for "
        "Subgraph Federated Learning. IJCAI 2024."
    )
    departures = (
        "A node's topology vector holds the probabilities that a random walk returns to it after 1 "
        "to 5 steps. In the authors' code it holds node numbers, which dwarf the features.",
        "The disagreement between two models is the absolute difference of their logits, as in the "
        "authors' code. The paper is reported to use a KL divergence, and distance=kl gives you "
        "KL(global || client).",
        "The clients' models run without dropout when they teach. Their reliability for a class is "
        "computed from observed labels only.",
        "Features with negative values can give a negative reliability, which counts as 0.",
        "Under partial participation, reliabilities are normalised over the participants.",
        "On a client with over 4,096 nodes, the probabilities of return are estimated from 4,096 "
        "walks.",
    )
    client = TADClient
    server = TADServer

    iterations: int = param(
        5, search=(1, 3, 5), minimum=0, doc="iterations of distillation in a round (G); 0 is FedAvg"
    )
    semantic: float = param(1.0, search=(0.01, 0.1, 1.0), minimum=0, doc="weight of L_sem")
    diversity: float = param(1.0, search=(0.01, 0.1, 1.0), minimum=0, doc="weight of L_div")
    server_lr: float = param(
        1e-3,
        search=(1e-4, 1e-3),
        above=0,
        doc="learning rate of the global model in the distillation",
    )
    generator_steps: int = param(1, minimum=0, doc="steps of the generator in an iteration (I_g)")
    student_steps: int = param(5, minimum=0, doc="steps of the global model in an iteration (I_d)")
    nodes: int = param(
        100,
        minimum=2,
        maximum=4096,
        doc="number of generated nodes (B); at least one for each class",
    )
    walk: int = param(5, minimum=1, doc="length of the topology vector")
    distance: Literal["absolute", "kl"] = param("absolute", doc="the form of L_dis")
