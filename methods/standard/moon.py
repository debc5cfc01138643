from torch import Tensor
from torch.nn.functional import softplus

from fedbench import ALL_TASKS, BatchedClient, Method, Output, param

from .._shared.embeddings import unit


def model_contrast(h: Tensor, towards: Tensor, away: Tensor, tau: float) -> Tensor:
    return softplus((unit(h) * (unit(away) - unit(towards))).sum(dim=1) / tau).mean()


class MoonClient(BatchedClient):
    method: "Moon"

    def setup(self) -> None:
        self.previous: Tensor | None = None

    def before_training(self) -> None:
        self.globally = self.infer().hidden

    def after_training(self) -> None:
        self.previous = self.infer().hidden

    def extra_loss(self, out: Output) -> Tensor | float:
        if self.previous is None:
            return 0
        contrast = model_contrast(out.hidden, self.globally, self.previous, self.method.tau)
        self.log(contrast=contrast)
        return self.method.mu * contrast


class Moon(Method):
    """Draws embeddings towards the global model's, and away from the client's previous ones.

    The local loss gains mu times the mean over all nodes of
    ln(1 + exp((cos(h, h_previous) - cos(h, h_global)) / tau)).
    """

    tasks = ALL_TASKS
    paper_name = "MOON"
    citation = "Li, He and Song. Model-Contrastive Federated Learning. CVPR 2021."
    departures = (
        "There is no projection head, so that the backbone is the one that all methods share.",
        "Embeddings are taken before dropout. A client skips the contrastive term until it has a "
        "previous model.",
        "Under Adam, the authors' mu = 1 can hold the embeddings so close to the global model's "
        "that the classes are never learnt. That happens on noisy Photo under the robust protocol, "
        "but not with mu=0.1.",
    )
    client = MoonClient

    mu: float = param(
        1.0, search=(0.1, 1.0, 5.0), minimum=0, doc="weight of the contrastive loss; 0 is FedAvg"
    )
    tau: float = param(0.5, above=0, doc="temperature of the contrastive loss")
