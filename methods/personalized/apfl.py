from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.func import functional_call

from fedbench import ALL_TASKS, Graph, Model, ModelFactory, Output, param

from .._shared.private import Pair, PairServer, PartClient, PartlyPrivate


class Mixture(Pair):
    def __init__(self, network: Model, share: float, is_adaptive: bool) -> None:
        super().__init__(network, deepcopy(network))
        self.share = nn.Parameter(torch.tensor(share), requires_grad=is_adaptive)

    def forward(self, graph: Graph) -> Output:
        pairs = zip(self.shared.parameters(), self.private.named_parameters(), strict=True)
        mixed = {name: torch.lerp(w.detach(), v, self.share) for w, (name, v) in pairs}
        out: Output = functional_call(self.private, mixed, graph, tie_weights=False)
        return out


class APFLClient(PartClient):
    model: Mixture
    takes_batches = True

    def train(self) -> None:
        super().train()
        self.log(own_share=self.model.share.data.clamp_(0, 1))

    def objective(self) -> Tensor:
        self.model.share.data.clamp_(0, 1)
        return self.loss(self.model.shared(self.graph)) + super().objective()


class APFL(PartlyPrivate):
    """Each client predicts with a learnt mixture of the global weights and its private ones.

    The global model w trains as under FedAvg. The private v, and the share alpha, descend the loss
    of alpha v + (1 - alpha) w.
    """

    tasks = ALL_TASKS
    citation = (
        "Deng, Kamani and Mahdavi. Adaptive Personalized Federated Learning. arXiv 2003.13461."
    )
    departures = (
        "w, v and alpha take the same steps, with the protocol's optimiser. The authors' code "
        "moves alpha once a round.",
        "The mixture that is scored has the round's new global model.",
    )
    client = APFLClient
    server = PairServer

    share: float = param(
        0.25, search=(0.25, 0.5, 0.75), minimum=0, maximum=1, doc="of v at the start (alpha)"
    )
    adaptive: bool = param(True, doc="false keeps it; a share of 0 is then FedAvg, and 1 Local")

    def build(self, backbone: ModelFactory) -> Model:
        return Mixture(backbone(), self.share, self.adaptive)

    def is_shared(self, name: str) -> bool:
        return name.startswith("shared.")
