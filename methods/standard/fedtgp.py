from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from fedbench import Peer, call_all, param

from .._shared.alone import SilentServer
from .._shared.embeddings import collected
from .fedproto import FedProto, ProtoClient

WIDEST_MARGIN = 100


def margin(means: Tensor) -> float:
    """The largest distance from a class's mean prototype to the nearest other."""
    gaps = torch.cdist(means, means).fill_diagonal_(torch.inf).amin(dim=1)
    return min(WIDEST_MARGIN, float(gaps.max())) if len(means) > 1 else 0


def margin_loss(sent: Tensor, labels: Tensor, trained: Tensor, gap: float) -> Tensor:
    distances = (sent[:, None] - trained).norm(dim=2)
    return cross_entropy(-distances - gap * one_hot(labels, len(trained)), labels)


class TGPServer(SilentServer):
    method: "FedTGP"

    def setup(self) -> None:
        classes, width = self.backbone.classes, self.backbone.hidden
        self.network = nn.Sequential(
            nn.Embedding(classes, width),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, width),
        )
        self.optimizer = torch.optim.Adam(self.network.parameters(), 0.01, fused=True)
        self.prototypes: dict[int, Tensor] = {}

    def round(self, peers: Sequence[Peer]) -> None:
        call_all(peers, ProtoClient.receive_prototypes, self.prototypes)
        super().round(peers)
        uploads = collected(call_all(peers, ProtoClient.prototypes))
        by_class = {c: torch.stack([p.mean for p in each]).float() for c, each in uploads.items()}
        labels = torch.tensor([label for label, rows in by_class.items() for _ in rows])
        gap = margin(torch.stack([rows.mean(dim=0) for rows in by_class.values()]))
        sent, classes = torch.cat(list(by_class.values())), torch.arange(self.backbone.classes)
        for _ in range(self.method.steps):
            self.optimizer.zero_grad()
            margin_loss(sent, labels, self.network(classes), gap).backward()
            self.optimizer.step()
        self.prototypes = dict(enumerate(self.network(classes).detach()))
        self.log(margin=gap)


class FedTGP(FedProto):
    """FedProto, with global prototypes that the server trains to lie far apart.

    A small network gives each class's prototype. It descends a cross-entropy over the negative
    distances from the clients' prototypes, in which the own class's distance counts a margin more:
    the widest gap from a class to its nearest neighbour.
    """

    citation = (
        "Zhang, Liu, Hua and Cao. FedTGP: Trainable Global Prototypes with "
        "Adaptive-Margin-Enhanced Contrastive Learning for Data and Model Heterogeneity in "
        "Federated Learning. AAAI 2024."
    )
    departures = (
        "The server takes 10 steps of Adam, and the prototype loss has a weight of 1, as in "
        "OpenFGL's version for graphs. The authors take 100 epochs of SGD in batches of 10, and "
        "use a weight of 10.",
        "Clients train with Adam, as in OpenFGL, and not with the authors' SGD. The margin makes "
        "the prototypes longer in every round, so under SGD at the protocol's learning rate they "
        "soon diverge.",
        "Each model predicts through its classifier, not by the nearest prototype.",
    )
    server = TGPServer  # type: ignore[assignment]

    optimizer: str | None = param("adam", doc="the clients' optimiser; none follows --optimizer")
    steps: int = param(10, search=(10, 100), minimum=0, doc="steps of the server in a round (S)")
