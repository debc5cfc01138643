from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.func import functional_call

from fedbench import ALL_TASKS, Client, Graph, Method, Model, ModelFactory, Output, param

from .._shared.private import Pair, PairServer


class Mixture(Pair):
    def __init__(self, network: Model, share: float, is_adaptive: bool) -> None:
        super().__init__(network, deepcopy(network))
        self.share = nn.Parameter(torch.tensor(share), requires_grad=is_adaptive)

    def forward(self, graph: Graph) -> Output:
        pairs = zip(self.shared.parameters(), self.private.named_parameters(), strict=True)
        mixed = {name: torch.lerp(w.detach(), v, self.share) for w, (name, v) in pairs}
        out: Output = functional_call(self.private, mixed, graph, tie_weights=False)
        return out


class APFLClient(Client):
    model: Mixture
    takes_batches = True

    def train(self) -> None:
        super().train()
        self.log(own_share=self.model.share.data.clamp_(0, 1))

    def objective(self) -> Tensor:
        self.model.share.data.clamp_(0, 1)
        return self.loss(self.model.shared(self.graph)) + super().objective()


class APFL(Method):
    """Each client predicts with a learnt mixture of the global weights and its private ones.

    The global model w trains as under FedAvg. The private v, and the share alpha, descend the loss
    of alpha v + (1 - alpha) w.
    """

    tasks = ALL_TASKS
    citation = (
        "Deng, Kamani and Mahdavi. Adaptive Personalized Federated Learning. arXiv 2003.13461."
    )
    departures = (
        "The global and the private weights are mixed, as in the paper. The authors' code mixes "
        "the two networks' outputs instead.",
        "The global weights w, the private weights v and the share alpha are all updated at once, "
        "by the protocol's optimiser. The authors' code updates w first, and then takes v's "
        "gradient at the new w.",
        "Weight decay also acts on alpha. `--clip` limits the joint length of the three gradients, "
        "so with clipping w does not train exactly as it does under FedAvg.",
        "The authors' code keeps alpha fixed by default. If asked to learn it, that code updates "
        "it once a round, by a plain gradient step with a decay of 0.02.",
        "We score the mixture of v with the round's new global model. The authors' code scores its "
        "mixture with the client's own copy of w, before averaging.",
        "The server's average uses the protocol's client weights. The authors' code weights all "
        "clients equally.",
        "A client without training nodes is scored with the global model.",
    )
    client = APFLClient
    server = PairServer

    share: float = param(
        0.25,
        search=(0.25, 0.5, 0.75),
        minimum=0,
        maximum=1,
        doc="the private weights' share of the mixture at the start (alpha)",
    )
    adaptive: bool = param(True, doc="learn that share; if fixed, 0 is FedAvg and 1 is Local")

    def build(self, backbone: ModelFactory) -> Model:
        return Mixture(backbone(), self.share, self.adaptive)

    def is_shared(self, name: str) -> bool:
        return name.startswith("shared.")
