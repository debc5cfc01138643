from copy import deepcopy

from torch import Tensor

from fedbench import ALL_TASKS, Client, Method, Model, ModelFactory, param, squared_distance

from .._shared.private import Pair, PairServer


class DittoClient(Client):
    method: "Ditto"
    model: Pair
    takes_batches = True

    def objective(self) -> Tensor:
        """The two networks share no weight, so an unclipped step on the sum is a step for each."""
        towards = {k.removeprefix("shared."): each for k, each in self.received.items()}
        pull = self.method.pull / 2 * squared_distance(self.model.private, towards)
        self.log(proximal=pull)
        return self.loss(self.model.shared(self.graph)) + super().objective() + pull


class Ditto(Method):
    """FedAvg, and beside it a private model that is pulled towards the global one.

    The private model v descends f(v) + (lambda / 2) ||v - w||^2, where w is the round's download,
    and it is v that predicts.
    """

    tasks = ALL_TASKS
    citation = (
        "Li, Hu, Beirami and Smith. Ditto: Fair and Robust Federated Learning Through "
        "Personalization. ICML 2021."
    )
    departures = (
        "Both models are trained with the protocol's optimiser and number of steps. The authors' "
        "code uses plain SGD.",
        "`--clip` limits the joint length of the two models' gradients, so with clipping each "
        "model's step depends on the other's.",
        "All clients use the same lambda, which is also the default in the authors' code. The "
        "paper lets each client choose its own on validation data, and that code can do so at "
        "every step.",
        "The server's average uses the protocol's client weights. The authors' code weights all "
        "clients equally, but can sample a round's clients in proportion to their size.",
        "A client without training nodes is scored with the global model.",
    )
    client = DittoClient
    server = PairServer

    pull: float = param(
        0.1,
        search=(0.01, 0.1, 1.0),
        minimum=0,
        doc="weight of the proximal term (lambda); 0 is Local",
    )

    def build(self, backbone: ModelFactory) -> Model:
        return Pair(network := backbone(), deepcopy(network))

    def is_shared(self, name: str) -> bool:
        return name.startswith("shared.")
