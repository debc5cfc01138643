from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import compress

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fedbench import BatchedClient, Graph, Method, Peer, Server, Weights, call_all, param

from .._shared.losses import entropy, kl
from .._shared.neighbours import as_rows, nearest_graph

PUBLIC_NODES, PUBLIC_NEIGHBOURS, PASSES, SERVER_LR = 128, 5, 10, 1e-3


@dataclass(frozen=True)
class FeatureSums:
    nodes: int
    values: Tensor
    squares: Tensor
    is_binary: bool


class NedClient(BatchedClient):
    method: "FedNed"

    def setup(self) -> None:
        self.pseudo_model = deepcopy(self.model)
        self.pseudo_optimizer = self.make_optimizer(self.pseudo_model.parameters())

    def feature_sums(self) -> FeatureSums:
        x = as_rows(self.graph.x).astype(float)
        values, squares = (torch.tensor(each.sum(axis=0)) for each in (x, x.power(2)))
        return FeatureSums(self.graph.size, values, squares, bool((x.data == 1).all()))

    def fit_pseudo(self) -> Weights | None:
        """A model trained on the global model's confident predictions, if there are any."""
        self.received.load_into(self.pseudo_model)
        with torch.no_grad():
            logits = self.pseudo_model.eval()(self.graph).logits[self.labels.nodes]
        confidence, guesses = logits.softmax(dim=1).max(dim=1)
        sure = confidence >= self.method.confidence
        self.log(pseudo_labels=sure.sum())
        if not sure.any():
            return None
        for _ in range(self.clock.steps):
            logits = self.pseudo_model.train()(self.graph).logits[self.labels.nodes[sure]]
            self.pseudo_optimizer.zero_grad()
            cross_entropy(logits, guesses[sure]).backward()
            self.pseudo_optimizer.step()
        return Weights.of(self.pseudo_model)


def public_graph(sums: Sequence[FeatureSums]) -> Graph:
    """Random nodes with the pooled mean and variance in each column."""
    nodes = sum(each.nodes for each in sums)
    mean = torch.stack([each.values for each in sums]).sum(dim=0) / nodes
    variance = torch.stack([each.squares for each in sums]).sum(dim=0) / nodes - mean.square()
    if all(each.is_binary for each in sums):
        x = torch.rand(PUBLIC_NODES, len(mean)) < mean
    else:
        x = mean + variance.clamp(min=0).sqrt() * torch.randn(PUBLIC_NODES, len(mean))
    return nearest_graph(x.float(), PUBLIC_NEIGHBOURS)


def too_uncertain(entropies: Tensor, bar: float) -> Tensor:
    return entropies > bar * entropies.mean() + 1e-6  # so that rounding rejects nobody


def negative_distillation(student: Tensor, teachers: Tensor, temperature: float) -> Tensor:
    """Draws the student towards the classes that the bad teachers find least likely."""
    reversed_ = (-teachers / temperature).log_softmax(dim=-1)
    return kl(reversed_, (student / temperature).log_softmax(dim=-1)).mean()


class NedServer(Server):
    method: "FedNed"

    def setup(self) -> None:
        self.public = public_graph(call_all(self.peers, NedClient.feature_sums))
        self.model = self.new_model()
        self.marked: set[Peer] = set()

    def round(self, peers: Sequence[Peer]) -> None:
        if self.clock.round < self.clock.rounds_in(self.method.warmup):
            super().round(peers)
            return
        labelled = dict(zip(peers, self.train_all(peers), strict=True))
        if not self.method.lasting:
            self.marked = self.marked - set(peers) | self.rejected(labelled)
        marked = [peer for peer in peers if peer in self.marked]
        offers = labelled | dict(zip(marked, call_all(marked, NedClient.fit_pseudo), strict=True))
        candidates = {peer: offer for peer, offer in offers.items() if offer is not None}
        rejected = self.rejected(candidates) if self.method.lasting else set()
        self.marked |= rejected
        self.flag(self.marked)
        self.aggregate({peer: candidates[peer] for peer in candidates if peer not in rejected})
        teachers = [labelled[peer] for peer in peers if peer in self.marked]
        if candidates and teachers:
            self.unlearn(teachers)

    def rejected(self, models: Mapping[Peer, Weights]) -> set[Peer]:
        entropies = torch.tensor([self.uncertainty(each) for each in models.values()])
        return set(compress(models, too_uncertain(entropies, self.method.bar)))

    @torch.no_grad()
    def uncertainty(self, weights: Weights) -> float:
        """The mean entropy, on the public graph, of predictions averaged over dropout."""
        weights.load_into(self.model)
        passes = self.model.train().views([self.public] * PASSES)
        probabilities = torch.stack([out.logits for out in passes]).softmax(dim=2)
        return float(entropy(probabilities.mean(dim=0)).mean())

    def unlearn(self, teachers: Sequence[Weights]) -> None:
        taught = []
        for weights in teachers:
            weights.load_into(self.model)
            taught.append(self.model.eval()(self.public).logits.detach())
        self.weights.load_into(self.model)
        optimizer = torch.optim.Adam(self.model.parameters(), SERVER_LR, fused=True)
        for _ in range(self.method.steps):
            logits = self.model(self.public).logits
            loss = negative_distillation(logits, torch.stack(taught), self.method.temperature)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            self.log(negative_distillation=loss)
        self.weights = Weights.of(self.model)


class FedNed(Method):
    """Marks clients whose models are uncertain on public data, and learns what not to predict.

    A marked client's labels stay out of the average: it offers a model trained on pseudo-labels
    instead. The model that it trains on its own labels serves as a bad teacher, from whose
    predictions the server pushes the global model away.

    A model is rejected if the entropy of its predictions, averaged over 10 dropout passes, exceeds
    bar times all models' mean. The server descends KL(softmax(-z_teacher / T) || softmax(z / T)) on
    the public graph.
    """

    citation = (
        "Lu, Chen, Zhang, Zhang, Han, Cheung and Wang. Federated Learning with Extremely Noisy "
        "Clients via Negative Distillation. AAAI 2024."
    )
    marks = ("reconstruction",)
    departures = (
        "It follows the paper's abstract, with constants from the authors' code. In that code the "
        "distillation changes no weights, which you get here with steps=0.",
        "The public data are 128 synthetic nodes, whose features are drawn with the means and "
        "variances of all clients together. For this, every client sends each feature's sum and "
        "sum of squares once.",
        "A model is rejected if its entropy exceeds a multiple of the mean entropy. The authors "
        "reject it if it has over 0.12 of the total. That is the same for ten participants, but "
        "would reject all of eight equal ones.",
        "The model that learns from pseudo-labels is separate from the one that learns from "
        "labels, whereas the authors' code has one model for both. Our pseudo-label model learns "
        "only from training nodes on which the received model is confident at temperature 1.",
        "The distillation's target is proportional to the reciprocals of the teacher's "
        "probabilities. We could not verify the paper's formula.",
        "The server takes only 5 steps, at a learning rate of 0.001 and without dropout, because "
        "nothing in its loss keeps the model near the average.",
        "In every round, the server decides anew which clients are noisy. It judges the models "
        "that were trained on labels, which are the ones that the authors' code uploads. In early "
        "rounds, even clean clients differ in entropy if they hold different classes. So with "
        "lasting=true nearly all clients end up marked as noisy, and no label is learnt.",
        "A noisy client's model becomes certain as it memorises its labels, and that client is "
        "then no longer marked as noisy.",
    )
    client = NedClient
    server = NedServer

    bar: float = param(
        1.2, search=(1.05, 1.1, 1.2), minimum=1, doc="entropy, over the mean, that is rejected (c)"
    )
    steps: int = param(5, search=(0, 5, 20), minimum=0, doc="steps of negative distillation (J)")
    confidence: float = param(
        0.95,
        search=(0.6, 0.8, 0.95),
        minimum=0,
        maximum=1,
        doc="lowest confidence of a pseudo-label",
    )
    temperature: float = param(2.0, above=0, doc="temperature of the distillation (T)")
    warmup: float = param(0.1, minimum=0, maximum=1, doc="share of the rounds spent on warm-up")
    lasting: bool = param(False, doc="a mark is never lifted, and pseudo models are judged too")
