from collections.abc import Sequence

import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from fedbench import Client, Method, Model, Output, Peer, Server, call_all, param

from .._shared.augment import random_nodes
from .._shared.embeddings import cosines, unit
from .._shared.neighbours import nearest
from .._shared.pairs import Pairs

TAU, VOTE_TAU = 0.5, 0.1


def coarsest_clusters(points: Tensor) -> Tensor:
    """FINCH: joins each cluster to its nearest by cosine, until the next step would leave one."""
    members, means = torch.arange(len(points)), points
    while len(means) > 1:
        closest = cosines(means, means).fill_diagonal_(-2).argmax(dim=1).tolist()
        links = coo_array(([1] * len(means), (range(len(means)), closest)), (len(means),) * 2)
        count, joined = connected_components(links, directed=False)
        if count == 1 and means is not points:
            break
        members = torch.tensor(joined).long()[members]
        shares = one_hot(members).T.to(points.dtype)
        means = shares @ points / shares.sum(dim=1, keepdim=True)
    return means


def alignment(first: Tensor, second: Tensor) -> Tensor:
    """Each class's prototype should be nearest to its own twin in the other view."""
    return cross_entropy(cosines(first, second) / TAU, torch.arange(len(first)))


class GPClient(Client):
    method: "FGGP"

    def setup(self) -> None:
        self.centres: dict[int, Tensor] = {}

    def train(self) -> None:
        if self.method.neighbours:
            h, nodes = unit(self.infer().hidden), torch.arange(self.graph.size)
            drawn = random_nodes(len(nodes), self.method.sample, self.rng)
            similar = nearest(h, nodes, drawn, self.method.neighbours)
            edges = torch.cat([self.graph.edges, similar, similar.flip(0)], dim=1)
            self.view = self.graph.with_edges(Pairs.of(edges, self.graph.size).edges)
        super().train()

    def shares(self, out: Output) -> tuple[list[int], Tensor]:
        """The classes that it sees, and each node's share in their prototypes."""
        confidence, labels = out.logits.detach().softmax(dim=1).max(dim=1)
        confidence[self.labels.nodes], labels[self.labels.nodes] = 1, self.labels.y
        classes, places = labels.unique(return_inverse=True)
        weights = one_hot(places).T * confidence
        return classes.tolist(), weights / weights.sum(dim=1, keepdim=True)

    def objective(self) -> Tensor:
        if not self.method.neighbours:
            return super().objective()
        own, other = self.model.views([self.graph, self.view])
        _, shares = self.shares(own)
        aligned = alignment(shares @ other.hidden, shares @ own.hidden)
        self.log(alignment=aligned)
        return self.loss(own) + self.loss(other) + self.method.contrast * aligned

    def prototypes(self) -> dict[int, Tensor]:
        classes, shares = self.shares(out := self.infer())
        return dict(zip(classes, shares @ out.hidden, strict=True))

    def receive_centres(self, centres: dict[int, Tensor]) -> None:
        self.centres = centres

    def predict(self, model: Model) -> Tensor:
        out = model(self.graph)
        if not self.centres:
            return out.logits
        closeness = torch.full_like(out.logits, -torch.inf)
        for label, centres in self.centres.items():
            closeness[:, label] = (cosines(out.hidden, centres) / VOTE_TAU).logsumexp(dim=1)
        chances = out.logits.softmax(dim=1).lerp(closeness.softmax(dim=1), self.method.votes)
        return chances.clamp(min=1e-30).log()


class GPServer(Server):
    method: "FGGP"

    def round(self, peers: Sequence[Peer]) -> None:
        super().round(peers)
        if self.method.votes:
            sent = call_all(peers, GPClient.prototypes)
            classes = sorted({label for each in sent for label in each})
            centres = {
                c: coarsest_clusters(torch.stack([s[c] for s in sent if c in s])) for c in classes
            }
            call_all(self.peers, GPClient.receive_centres, centres)


class FGGP(Method):
    """Trains on a second graph that the global model suggests, and predicts with prototypes too.

    The second graph adds each node's nearest neighbours under the global model's embeddings. The
    loss is the cross-entropy on both graphs, plus a contrast between their class prototypes. The
    server clusters each class's prototypes with FINCH, and the clusters' centres vote.
    """

    citation = (
        "Wan, Huang and Ye. Federated Graph Learning under Domain Shift with Generalizable "
        "Prototypes. AAAI 2024."
    )
    departures = (
        "The authors' code draws a dense second graph from the embeddings, and trains it with a "
        "loss whose cost is quadratic in the nodes. We skip that loss and build its target "
        "directly: the client's graph, with added edges to each node's nearest neighbours by "
        "embedding.",
        "On a client with over 512 nodes, nearest neighbours are sought among 512 nodes that are "
        "drawn anew in each round.",
        "The prototypes vote by a softmax over the cosines with the current round's cluster "
        "centres. The authors' code also keeps a queue of earlier centres, and OpenFGL never "
        "predicts with any. We chose the vote's share of the prediction ourselves.",
        "The contrastive loss uses cosines for its negative pairs too. The authors' code uses dot "
        "products for those.",
        "The contrastive loss has a weight of 0.1. With a weight of 1, it costs about twenty "
        "points under label noise.",
    )
    client = GPClient
    server = GPServer

    neighbours: int = param(
        3,
        search=(1, 3, 5),
        minimum=0,
        doc="edges added to each node; 0 switches the second graph off",
    )
    sample: int = param(
        512, minimum=1, maximum=4096, doc="most nodes among which new neighbours are sought"
    )
    contrast: float = param(0.1, search=(0.1, 1.0), minimum=0, doc="weight of the contrast")
    votes: float = param(
        0.2, search=(0.0, 0.2, 0.5), minimum=0, maximum=1, doc="the prototypes' share"
    )
