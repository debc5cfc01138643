import math

from torch import Tensor

from fedbench import ALL_TASKS, Client, Method, Output, param

from .._shared.losses import node_losses

LOG_ZERO = math.log(1e-4)
"""Stands for the logarithm of a one-hot label's zeros."""


class SCEClient(Client):
    method: "SCE"
    takes_batches = True

    def loss(self, out: Output) -> Tensor:
        losses = node_losses(out.logits[self.labels.nodes], self.labels.y)
        usual, reverse = losses.mean(), (LOG_ZERO * (-losses).expm1()).mean()
        self.log(cross_entropy=usual, reverse=reverse)
        return self.method.usual * usual + self.method.reverse * reverse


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
        "A centralised loss, used here under FedAvg. It is several times larger than the "
        "cross-entropy, so the shared weight decay acts more weakly.",
    )
    client = SCEClient

    usual: float = param(0.1, search=(0.01, 0.1, 1.0), minimum=0, doc="weight of the CE (alpha)")
    reverse: float = param(1.0, search=(0.1, 1.0), minimum=0, doc="weight of its reverse (beta)")
