import math

from torch import Tensor

from fedbench import ALL_TASKS, Method, param

from .._shared.losses import node_losses

LOG_ZERO = math.log(1e-4)
"""Stands for the logarithm of a one-hot label's zeros."""


class SCE(Method):
    """Symmetric cross-entropy: adds the reverse direction, which is bounded.

    The loss is alpha * CE + beta * 9.21 * (1 - p[y]).
    """

    tasks = ALL_TASKS
    citation = (
        "Wang, Ma, Chen, Luo, Yi and Bailey. Symmetric Cross Entropy for Robust Learning with "
        "Noisy Labels. ICCV 2019."
    )
    departures = (
        "The paper's loss is for centralised training, and we run it under FedAvg. It is several "
        "times larger than the cross-entropy, so the protocol's weight decay has less effect.",
    )

    usual: float = param(0.1, search=(0.01, 0.1, 1.0), minimum=0, doc="weight of the CE (alpha)")
    reverse: float = param(1.0, search=(0.1, 1.0), minimum=0, doc="weight of its reverse (beta)")

    def loss(self, logits: Tensor, y: Tensor) -> Tensor:
        losses = node_losses(logits, y)
        return self.usual * losses + self.reverse * LOG_ZERO * (-losses).expm1()
