from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fedbench import (
    BatchedClient,
    Client,
    Graph,
    Labels,
    Method,
    Peer,
    Server,
    Targets,
    Weights,
    call_all,
    floor_share,
    param,
)

from .._shared.embeddings import unit
from .._shared.losses import entropy, smallest


def local_difficulty(graph: Graph, members: Tensor) -> Tensor:
    """The entropy of the classes among each node and its neighbours, from one-hot rows."""
    counts = members.index_add(0, graph.edges[1], members[graph.edges[0]])
    return entropy(counts / counts.sum(dim=1, keepdim=True))


def global_difficulty(embeddings: Tensor, members: Tensor, labels: Labels) -> Tensor:
    """Above 1 for a training node that fits its class's prototype worse than its classmates do."""
    fits = embeddings[labels.nodes] @ unit(members.T @ embeddings).T
    own = fits.gather(1, labels.y[:, None])[:, 0] / fits[:, members.sum(dim=0) > 0].mean(dim=1)
    class_totals = own.new_zeros(labels.classes).index_add(0, labels.y, own)
    relative = (own * labels.counts()[labels.y] / class_totals[labels.y]).clamp(min=1e-8)
    return torch.where(relative > 0.95, 1, 1 / relative)


class CLNodeClient(BatchedClient):
    method: "CLNode"

    def setup(self) -> None:
        self.difficulty: Tensor | None = None

    def rank(self) -> None:
        """Scores the training nodes with the received model, and forgets the first stage."""
        logits, labels = self.infer().logits, self.labels
        classes = logits.argmax(dim=1).index_copy(0, labels.nodes, labels.y)
        members = one_hot(classes, labels.classes).to(logits.dtype)
        local = local_difficulty(self.graph, members)[labels.nodes]
        overall = global_difficulty(unit(logits.softmax(dim=1)), members, labels)
        self.difficulty = local + self.method.balance * overall
        easy = smallest(self.difficulty, max(1, floor_share(self.method.start, len(labels))))
        self.flag(~easy, doubts=self.difficulty)
        self.optimizer = self.make_optimizer(self.model.parameters())
        # Both kinds look easy even when they are mislabelled.
        isolated = ~torch.isin(labels.nodes, self.graph.edges[1])
        self.log(isolated_nodes=isolated.sum(), lone_labels=(labels.counts() == 1).sum())

    def targets(self) -> Targets:
        if self.difficulty is None:
            return super().targets()
        first = self.clock.rounds_in(self.method.scoring) * self.clock.steps
        length = self.method.pace * (self.clock.rounds * self.clock.steps - first)
        share = self.method.share_at(min(1, (self.clock.elapsed - first) / length))
        easy = smallest(self.difficulty, max(1, floor_share(share, len(self.labels))))
        self.log(share_used=share)
        return Targets(self.labels.nodes, self.labels.y, weights=easy * (len(easy) / easy.sum()))


class CLNodeServer(Server):
    method: "CLNode"

    def round(self, peers: Sequence[Peer]) -> None:
        if self.clock.round == self.clock.rounds_in(self.method.scoring):
            training = [peer for peer in self.peers if peer.weight]
            call_all(training, Client.receive, self.weights)
            call_all(training, CLNodeClient.rank)
            self.weights = Weights.of(self.new_model())
            self.restart_selection()
        super().round(peers)


class CLNode(Method):
    """A curriculum: trains on easy nodes first, and adds harder ones step by step.

    A first model ranks each client's training nodes by how mixed their neighbourhoods are and by
    how badly they fit their class. A new model then follows the curriculum. In the end it uses all
    labels, so any gain under noise depends on selecting an early round.

    A node's difficulty is H(classes among it and its neighbours) + balance / r, where r is its fit
    to its class's prototype over its classmates' mean fit, and counts as 1 above 0.95. After a
    share t of the curriculum, the easiest start^(1 - t) of the nodes train. Those that wait at
    first count as flagged.
    """

    citation = (
        "Wei, Gong, Zhan, Du, Luo and Hu. CLNode: Curriculum Learning for Node Classification. "
        "WSDM 2023."
    )
    departures = (
        "The paper's method is centralised, and we run it under FedAvg. Its two models divide the "
        "run's rounds between them, and only a round of the second model can be selected.",
        "A node's global difficulty follows the authors' code, but is computed from the backbone's "
        "predictions instead of an extra layer of width 16.",
        "All clients rank their nodes in the same round, even under partial participation.",
    )
    client = CLNodeClient
    server = CLNodeServer

    start: float = param(
        0.5,
        search=(0.25, 0.5, 0.75),
        above=0,
        maximum=1,
        doc="share of the training nodes that are used at first (g0)",
    )
    pace: float = param(
        0.2, search=(0.2, 0.4, 0.8), above=0, doc="share of stage 2 until all are used (T_c)"
    )
    pacing: Literal["geometric", "linear", "root"] = param("geometric", doc="how the share grows")
    balance: float = param(1.0, minimum=0, doc="weight of global difficulty (alpha)")
    scoring: float = param(0.2, minimum=0, maximum=1, doc="share of rounds for the first model")

    def share_at(self, progress: float) -> float:
        shares: dict[str, float] = {
            "geometric": self.start ** (1 - progress),
            "linear": self.start + (1 - self.start) * progress,
            "root": (self.start**2 + (1 - self.start**2) * progress) ** 0.5,
        }
        return shares[self.pacing]
