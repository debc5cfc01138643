import torch
from torch import Tensor

from fedbench import ALL_TASKS, Method, param

from .._shared.losses import node_losses


class GCE(Method):
    """Generalised cross-entropy, which gives unlikely labels less weight.

    The loss is (1 - p[y]^q) / q. Its gradient is the cross-entropy's times p[y]^q.
    """

    tasks = ALL_TASKS
    citation = (
        "Zhang and Sabuncu. Generalized Cross Entropy Loss for Training Deep Neural Networks with "
        "Noisy Labels. NeurIPS 2018."
    )
    departures = (
        "The paper's loss is for centralised training, and we run it under FedAvg. We have not "
        "implemented its truncated variant.",
        "It uses Adam under every protocol, whereas the authors use SGD and train far longer. The "
        "loss has a small gradient for a class that is not learnt yet, so SGD takes too long to "
        "learn rare classes.",
        "q is 0.5, where the authors have 0.7. At 0.7 a rare class is learnt so slowly that 100 "
        "rounds on clean Minesweeper end over five points below FedAvg.",
    )

    optimizer: str | None = param(
        "adam:lr=0.03:eps=0.003", doc="the clients' optimiser; none follows --optimizer"
    )
    # An item leaves defaults out. With 0.5 here, a stored `gce:q=0.5` would lose its name.
    q: float | None = param(
        None,
        search=(0.3, 0.7, 0.9),
        minimum=0,
        maximum=1,
        doc="0 is the cross-entropy, and 1 the absolute error; none is 0.5",
    )

    def loss(self, logits: Tensor, y: Tensor) -> Tensor:
        losses, q = node_losses(logits, y), 0.5 if self.q is None else self.q
        return -torch.expm1(-q * losses) / q if q else losses
