from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import mse_loss

from fedbench import ALL_TASKS, BatchedClient, Method, Output, Peer, call_all, param

from .._shared.alone import SilentServer
from .._shared.embeddings import Prototype, collected, pooled


class ProtoClient(BatchedClient):
    method: "FedProto"
    takes_batches = True

    def receive_prototypes(self, prototypes: dict[int, Tensor]) -> None:
        self.centres = prototypes

    def extra_loss(self, out: Output) -> Tensor:
        """A node whose class has no prototype yet is its own target, and so adds 0."""
        h = out.hidden[self.labels.nodes]
        targets = h.detach().clone()
        for label, centre in self.centres.items():
            targets[self.labels.y == label] = centre
        distance = mse_loss(h, targets)
        self.log(prototype_distance=distance)
        return self.method.pull * distance

    def prototypes(self) -> dict[int, Prototype]:
        return Prototype.by_class(self.infer().hidden[self.labels.nodes], self.labels.y)


class ProtoServer(SilentServer):
    def setup(self) -> None:
        self.prototypes: dict[int, Tensor] = {}

    def round(self, peers: Sequence[Peer]) -> None:
        call_all(peers, ProtoClient.receive_prototypes, self.prototypes)
        super().round(peers)
        for label, sent in collected(call_all(peers, ProtoClient.prototypes)).items():
            self.prototypes[label] = pooled(sent)


class FedProto(Method):
    """Clients share class prototypes instead of weights.

    Each keeps its own model, whose loss gains the mean squared distance between a training node's
    embedding and the federation's mean embedding of its class.
    """

    tasks = ALL_TASKS
    citation = (
        "Tan, Long, Liu, Zhou, Lu, Jiang and Zhang. FedProto: Federated Prototype Learning across "
        "Heterogeneous Clients. AAAI 2022."
    )
    departures: ClassVar[tuple[str, ...]] = (
        "The clients' prototypes are weighted by their numbers of nodes. The authors' code takes a "
        "plain mean over the clients.",
        "Each model predicts through its classifier, not by the nearest prototype.",
        "A class that no participant holds keeps its prototype.",
    )
    client = ProtoClient
    server = ProtoServer
    ignores = ("averaging", "server_optimizer", "compress")

    pull: float = param(
        1.0, search=(0.01, 0.1, 1.0), minimum=0, doc="weight of the distance (lambda); 0 is local"
    )
