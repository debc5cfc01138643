from copy import deepcopy
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from fedbench import (
    Client,
    Graph,
    Method,
    Model,
    ModelFactory,
    Output,
    Server,
    call_all,
    call_each,
    param,
)

from .._shared.enlarge import rows_of
from .._shared.losses import mean

MOST_LEARNERS = 512
"""Nodes from which a step of the generator learns."""


def nearest_error(generated: Tensor, real: Tensor, is_real: Tensor) -> Tensor:
    """For each generated row, the mean squared gap to the nearest prototype that its node lost."""
    gaps = (generated[:, :, None] - real).square().mean(dim=3)
    return gaps.masked_fill(~is_real[:, None], torch.inf).amin(dim=2)


class Generator(nn.Module):
    """From a node's embedding to how many neighbours it lacks, and their deep embeddings."""

    def __init__(self, width: int, most: int) -> None:
        super().__init__()
        self.most, self.counter = most, nn.Linear(width, 1)
        self.painter = nn.Sequential(nn.Linear(width, 256), nn.ReLU(), nn.Linear(256, most * width))

    def forward(self, h: Tensor) -> tuple[Tensor, Tensor]:
        noise = torch.randn_like(h) * h.std() * self.training
        return self.counter(h)[:, 0], self.painter(h + noise.nan_to_num()).tanh().unflatten(
            1, (self.most, -1)
        )


class Fused(Model):
    def __init__(self, backbone: ModelFactory) -> None:
        super().__init__()
        self.network = backbone()
        self.fusion = nn.Parameter(torch.zeros(backbone.hidden, backbone.classes))

    def forward(self, graph: Graph) -> Output:
        return self.network(graph)

    def mended(self, graph: Graph, generated: Tensor) -> Output:
        out = self(graph)
        return replace(out, logits=out.logits + generated @ self.fusion)


class DEPClient(Client):
    method: "FedDEP"
    model: Fused

    def setup(self) -> None:
        self.generated = torch.zeros(self.graph.size, len(self.model.fusion))

    def summarise(self) -> Tensor:
        """Trains an encoder alone, and returns the prototypes of its embeddings."""
        from sklearn.cluster import KMeans

        self.encoder = deepcopy(self.model)
        optimizer = torch.optim.Adam(self.encoder.parameters(), 0.01, weight_decay=5e-4, fused=True)
        with self.own_draws():
            for _ in range(self.method.steps):
                optimizer.zero_grad()
                self.loss(self.encoder.train()(self.graph)).backward()
                optimizer.step()
        points = self.embedded(self.graph).nan_to_num().numpy(force=True)
        count = min(self.method.prototypes, len({row.tobytes() for row in points.round(3)}))
        clusters = KMeans(count, n_init=1, random_state=int(self.rng.integers(2**31))).fit(points)
        self.clusters = torch.as_tensor(clusters.labels_).long()
        self.prototypes = torch.as_tensor(clusters.cluster_centers_)
        return self.prototypes

    @torch.no_grad()
    def embedded(self, graph: Graph) -> Tensor:
        return self.encoder.eval()(graph).hidden.tanh()

    def impaired(self) -> tuple[Tensor, Tensor]:
        """Hides some nodes. Gives the others' embeddings, and what they lose of each cluster."""
        graph = self.graph
        is_kept = torch.as_tensor(self.rng.random(graph.size) >= self.method.hide)
        is_kept[self.labels.nodes] = True
        source, target = graph.edges[:, ~is_kept[graph.edges[0]]]
        lost = torch.zeros(graph.size, len(self.prototypes))
        lost.index_put_((target, self.clusters[source]), torch.ones(()), accumulate=True)
        edges = (is_kept.cumsum(0) - 1)[graph.edges[:, is_kept[graph.edges].all(dim=0)]]
        reduced = Graph(rows_of(graph.x, is_kept.nonzero().flatten()), edges)
        return self.embedded(reduced), lost[is_kept]

    def generate(self, foreign: list[Tensor]) -> None:
        """`foreign` holds the prototypes of each other client."""
        (h, lost), most = self.impaired(), self.method.most
        with self.own_draws():
            generator = Generator(h.shape[1], most)
            optimizer = torch.optim.Adam(generator.parameters(), 0.01, fused=True)
            for _ in range(self.method.steps):
                rows = torch.randperm(len(h))[:MOST_LEARNERS]
                optimizer.zero_grad()
                counts, generated = generator(h[rows])
                self.generator_loss(counts, generated, lost[rows], foreign).backward()
                optimizer.step()
        with torch.no_grad():
            counts, generated = generator.eval()(self.embedded(self.graph))
        is_used = torch.arange(most) < counts.round()[:, None]
        self.generated = (generated * is_used[..., None]).mean(dim=1)
        self.log(new_neighbours=is_used.sum())
        del self.encoder

    def generator_loss(
        self, counts: Tensor, generated: Tensor, lost: Tensor, foreign: list[Tensor]
    ) -> Tensor:
        missing = lost.sum(dim=1).clamp(max=self.method.most)
        is_judged = torch.arange(self.method.most) < missing[:, None]
        own = nearest_error(generated[missing > 0], self.prototypes, lost[missing > 0] > 0)
        loss = smooth_l1_loss(counts, missing) + mean(own[is_judged[missing > 0]])
        for theirs in foreign:
            gaps = torch.cdist(generated[is_judged], theirs).amin(dim=1).square() / theirs.shape[1]
            loss = loss + self.method.foreign * mean(gaps)
        return loss

    def objective(self) -> Tensor:
        return self.loss(self.model.mended(self.graph, self.generated))

    def predict(self, model: Model) -> Tensor:
        return cast(Fused, model).mended(self.graph, self.generated).logits


class DEPServer(Server):
    method: "FedDEP"

    def setup(self) -> None:
        if self.method.most:
            peers = [peer for peer in self.peers if peer.weight]
            sent = call_all(peers, DEPClient.summarise)
            call_each(
                peers, DEPClient.generate, (sent[:k] + sent[k + 1 :] for k in range(len(sent)))
            )


class FedDEP(Method):
    """Generates embeddings of the neighbours that cut edges took away, from shared prototypes.

    Each client trains an encoder alone, and clusters its embeddings into prototypes, which all
    clients exchange once. It then hides some nodes, and trains a generator to say how many
    neighbours a node has lost, and to give embeddings near their prototypes and near those of other
    clients. FedAvg trains a classifier that also reads the mean of what is generated.
    """

    citation = (
        "Zhang, Sun, Ding, Yiu and Yang. Deep Efficient Private Neighbor Generation for Subgraph "
        "Federated Learning. SDM 2024."
    )
    marks = ("reimplementation",)
    departures = (
        "The encoder and the classifier are the shared backbone. Generated embeddings are "
        "therefore added only at the logits, and not at every layer.",
        "The prototypes come from k-means. The authors refine them further by deep embedded "
        "clustering.",
        "The generator is smaller than the authors'. Its input is the encoder's embeddings, and "
        "its loss has no classification term.",
        "Clients exchange their prototypes once. The authors' code exchanges generators and their "
        "gradients.",
        "To train the generator, a client hides a share of all its unlabelled nodes. The authors "
        "hide validation nodes.",
        "In each step, the generator learns from up to 512 of the remaining nodes, labelled or "
        "not, and from as many neighbours as each has really lost, up to `most`. The authors' code "
        "uses only training nodes, and the predicted number of neighbours.",
        "The generator's noise is scaled to the size of the embeddings. Its final output is "
        "computed without noise, and on the client's whole graph instead of the graph with hidden "
        "nodes.",
        "Neighbours are not sampled, so the paper's privacy guarantee does not apply here.",
    )
    client = DEPClient
    server = DEPServer

    most: int = param(
        5, search=(2, 5), minimum=0, doc="most neighbours generated for a node; 0 is FedAvg"
    )
    prototypes: int = param(
        5, search=(5, 10), minimum=1, doc="number of prototypes on each client (C)"
    )
    hide: float = param(
        0.5,
        search=(0.15, 0.5),
        minimum=0,
        maximum=1,
        doc="share of the unlabelled nodes that are hidden",
    )
    foreign: float = param(1.0, minimum=0, doc="weight of each other client's prototypes")
    steps: int = param(50, minimum=0, doc="training steps of the encoder, and of the generator")

    def build(self, backbone: ModelFactory) -> Model:
        return Fused(backbone)
