from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, smooth_l1_loss

from fedbench import BatchedClient, Graph, Method, Server, call_all, floor_share, param

from ..._shared.enlarge import Features, enlarged, linked, rows_of
from .neighbour_generator import Generator, TwoLayers, nearest_error


@dataclass(frozen=True)
class Proposal:
    features: Tensor
    parents: Tensor
    counts: Tensor
    """How many real nodes each new one is compared with."""


class SageClient(BatchedClient):
    method: "FedSage"

    def setup(self) -> None:
        """The generator's features are the graph's times `gain`."""
        x, wanted = self.graph.x, self.method.row_length
        length = float((x.square() @ torch.ones(x.shape[1], 1)).mean().sqrt())
        self.gain = wanted / length if wanted and length else 1.0

    def scaled(self, nodes: Tensor) -> Features:
        return rows_of(self.graph.x, nodes) * torch.full(self.graph.x.shape[1:], self.gain)

    def begin(self) -> None:
        """Hides some unlabelled nodes, so that training nodes have known missing neighbours."""
        graph, most = self.graph, self.method.most
        order = torch.tensor(self.rng.permutation(len(self.unlabelled)))
        hidden = torch.zeros(graph.size, dtype=torch.bool)
        hidden[self.unlabelled[order[: floor_share(self.method.hide, len(order))]]] = True
        self.kept, renumbered = (~hidden).nonzero().flatten(), (~hidden).cumsum(0) - 1
        edges = renumbered[graph.edges[:, ~hidden[graph.edges].any(dim=0)]]
        self.reduced = Graph(self.scaled(self.kept), edges)
        self.training = renumbered[self.labels.nodes]

        lost = graph.edges[
            :, hidden[graph.edges[0]] & torch.isin(graph.edges[1], self.labels.nodes)
        ]
        lost = lost[:, torch.tensor(self.rng.permutation(lost.shape[1]))]
        owners, order = renumbered[lost[1]].sort(stable=True)
        self.missing = torch.bincount(owners, minlength=len(self.kept))
        slots = torch.arange(len(owners)) - (self.missing.cumsum(0) - self.missing)[owners]
        self.lost = torch.zeros(len(self.kept), most, dtype=torch.int64)
        self.lost[owners[slots < most], slots[slots < most]] = lost[0, order][slots < most]

        with self.own_draws():
            self.generator = Generator(graph.x.shape[1], most)
            self.helper = TwoLayers(graph.x.shape[1], self.labels.classes)
        self.use_optimizer(self.generator, self.helper)

    def use_optimizer(self, *modules: torch.nn.Module) -> None:
        parameters = [parameter for module in modules for parameter in module.parameters()]
        self.mender = torch.optim.Adam(
            parameters, self.method.generator_lr, weight_decay=1e-4, fused=True
        )

    def local_loss(self) -> tuple[Tensor, Proposal]:
        """The loss, and the new nodes that it compares with lost ones."""
        with self.own_draws():
            estimates, generated, parents = self.generator(self.reduced)
            edges = linked(self.reduced, parents, torch.arange(len(parents)))
            logits = self.helper(self.reduced, generated, edges)
        judged = self.missing[parents] > 0
        generated, parents = generated[judged], parents[judged]
        counts = self.missing[parents].clamp(max=self.method.most)
        terms = {
            "count_loss": smooth_l1_loss(
                estimates[self.training], self.missing[self.training].float()
            ),
            "feature_loss": self.scale
            * nearest_error(generated, self.rows(self.lost[parents]), counts),
            "helper_loss": cross_entropy(logits[self.training], self.labels.y),
        }
        self.log(**terms)
        return torch.stack(list(terms.values())).sum(), Proposal(generated, parents, counts)

    @property
    def scale(self) -> float:
        return 1 / (self.method.most * len(self.labels))

    def rows(self, nodes: Tensor) -> Tensor:
        return self.scaled(nodes.flatten()).to_dense().view(*nodes.shape, self.graph.x.shape[1])

    def descend(self, loss: Tensor) -> None:
        self.mender.zero_grad()
        if loss.requires_grad:
            loss.backward()
            self.mender.step()

    def train_alone(self) -> None:
        for _ in range(self.method.steps):
            self.descend(self.local_loss()[0])
        for module in (self.generator.encoder, self.generator.counter, self.helper):
            module.requires_grad_(False)
        self.use_optimizer(self.generator.painter)

    def propose(self) -> Proposal:
        self.pending = self.local_loss()
        return self.pending[1]

    def critique(self, proposal: Proposal) -> Tensor:
        """The gradient of another client's feature loss, against random neighbourhoods here."""
        adjacency, proposed = self.graph.adjacency(), proposal.features.requires_grad_()
        degrees = np.diff(adjacency.indptr)
        if not degrees.any():
            return torch.zeros_like(proposed)
        parents, family = proposal.parents.unique(return_inverse=True)
        centres = self.rng.choice(np.flatnonzero(degrees), (len(parents), 1))
        picks = self.rng.integers(degrees[centres], size=(len(parents), self.method.most))
        neighbours = torch.tensor(adjacency.indices[adjacency.indptr[centres] + picks])
        error = nearest_error(proposed, self.rows(neighbours[family]), proposal.counts)
        return torch.autograd.grad(error, proposed)[0]

    def train_together(self, gradient: Tensor, clients: int) -> None:
        loss, proposal = self.pending
        del self.pending
        # This term's derivative in the proposal is the other clients' gradient.
        foreign = self.scale * (proposal.features * gradient).sum()
        self.descend((loss + self.method.foreign * foreign) / clients)

    def generate(self) -> None:
        with self.own_draws(), torch.no_grad():
            _, self.generated, parents = self.generator.eval()(self.reduced)
        self.parents = self.kept[parents]
        del self.generator, self.helper, self.mender  # tens of millions of parameters

    def mend(self) -> None:
        new = torch.arange(len(self.parents))
        self.graph = enlarged(self.graph, self.generated / self.gain, self.parents, new)
        self.log(new_nodes=len(new))


class SageServer(Server):
    """Relays the generators' training, and then runs FedAvg.

    They train one after another, since each may have tens of millions of parameters.
    """

    method: "FedSage"

    def setup(self) -> None:
        training = [peer for peer in self.peers if peer.weight]
        for peer in training:
            peer.call(SageClient.begin)
            peer.call(SageClient.train_alone)
            for _ in range(self.method.steps):
                proposal = peer.call(SageClient.propose)
                is_asked = self.method.foreign and len(proposal.features)
                critics = [other for other in self.peers if other is not peer and is_asked]
                gradients = call_all(critics, SageClient.critique, proposal)
                gradient = sum(gradients, torch.zeros_like(proposal.features))
                peer.call(SageClient.train_together, gradient, len(self.peers))
            peer.call(SageClient.generate)
        call_all(training, SageClient.mend)  # only now, so that all critiques came from real nodes


class FedSage(Method):
    """FedSage+: each client invents the neighbours that the partition cut off, and then FedAvg.

    A private generator learns how many neighbours a node has lost, and their features: first from
    nodes that the client hides from itself, then also from gradients that other clients compute on
    their own neighbourhoods. Its output is attached to the graph as unlabelled leaves.

    The generator descends a smooth L1 loss on the count, a helper classifier's CE, and each new
    node's squared distance to the nearest hidden neighbour; then also `foreign` times the same
    distance to neighbours on each other client.
    """

    paper_name = "FedSage+"
    citation = (
        "Zhang, Yang, Li, Sun and Yiu. Subgraph Federated Learning with Missing Neighbor "
        "Generation. NeurIPS 2021."
    )
    departures = (
        "The authors' code reads other clients' features directly. Here those clients return "
        "gradients, which count as traffic. The gradients give the same update, and still reveal "
        "the features.",
        "The classifier is the shared backbone, and not GraphSAGE with sampled neighbours. It is "
        "scored on each client's graph with its generated nodes, and not on the uncut graph.",
        "Any node without a training label may be hidden. The generator uses the run's own split. "
        "In the authors' code it draws a separate split, and so sees test labels.",
        "The generator sees a client's features multiplied by one factor, which `row_length` sets, "
        "and its output is scaled back. The authors use raw features. But if each row sums to 1, "
        "their 20 steps leave every estimated number of missing neighbours below 1, so that no "
        "node is generated. The logged value `new_nodes` shows how many are.",
    )
    marks = ("shares data",)
    with_plus: ClassVar = {}
    client = SageClient
    server = SageServer

    hide: float = param(
        0.5, search=(0.25, 0.5), minimum=0, maximum=1, doc="share of unlabelled nodes to hide"
    )
    most: int = param(5, search=(2, 5), minimum=1, doc="new neighbours for each node (P)")
    foreign: float = param(1.0, search=(0, 0.1, 1), minimum=0, doc="weight of other clients' term")
    steps: int = param(
        20, minimum=0, doc="training steps of the generator, in each of its two phases"
    )
    row_length: float | None = param(
        8.0, above=0, doc="root mean square length of the generator's rows; none leaves them alone"
    )
    generator_lr: float = param(
        0.001, search=(0.001, 0.01), above=0, doc="learning rate of the generator's Adam"
    )
