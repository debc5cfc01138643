from typing import Literal

import torch
from torch import Tensor

from fedbench import ALL_TASKS, BatchedClient, Method, Oracle, Targets, param

from .._shared.losses import corrected_losses


def estimate_matrix(probabilities: Tensor, percentile: float) -> Tensor:
    """Row c is the prediction for c's anchor, or the identity's if that predicts another class."""
    scores = probabilities
    if percentile < 100:
        bar = probabilities.quantile(percentile / 100, dim=0, interpolation="higher")
        scores = probabilities.masked_fill(probabilities >= bar, -1)
    anchors = probabilities[scores.argmax(dim=0)]
    is_own = anchors.argmax(dim=1) == torch.arange(len(anchors))
    return torch.where(is_own[:, None], anchors, torch.eye(len(anchors)))


class ForwardClient(BatchedClient):
    method: "Forward"
    takes_batches = True

    def setup(self) -> None:
        self.matrix = self.true_noise.matrix if self.method.matrix == "oracle" else None

    def before_training(self) -> None:
        if self.matrix is None and self.clock.round >= self.clock.rounds_in(self.method.warmup):
            self.matrix = estimate_matrix(
                self.infer().logits.softmax(dim=1), self.method.percentile
            )
            self.log(estimated_noise=1 - self.matrix.diagonal().mean())

    def targets(self) -> Targets:
        if self.matrix is None:
            return super().targets()
        return Targets(self.labels.nodes, self.matrix.T[self.labels.y])


class Forward(Method):
    """Passes predictions through a noise matrix before comparing them with the labels.

    The loss is -ln(sum_c p[c] T[c, y]), and p alone predicts. Row c of T is estimated as the
    model's prediction for an anchor: a node that it is nearly surest belongs to class c.
    """

    tasks = ALL_TASKS
    citation = (
        "Patrini, Rozza, Menon, Nock and Qu. Making Deep Neural Networks Robust to Label Noise: a "
        "Loss Correction Approach. CVPR 2017."
    )
    departures = (
        "The paper's method is centralised, and we run it under FedAvg.",
        "Training continues from the warm-up's weights, whereas the paper starts a new model. The "
        "warm-up takes a fifth of the rounds. On a small graph the model has memorised many wrong "
        "labels by then, so the matrix underestimates the noise. With only a tenth, the model can "
        "be so poorly trained that it takes half of the clean labels for wrong.",
        "Each client estimates its own noise matrix, but does so with the global model. The matrix "
        "therefore reflects the clients' average noise rather than its own. An overconfident model "
        "gives nearly the identity matrix.",
        "If a class's anchor node is predicted as another class, that class's row of the matrix "
        "stays the row of the identity.",
    )
    client = ForwardClient

    warmup: float = param(
        0.2,
        search=(0.1, 0.2, 0.3),
        minimum=0,
        maximum=1,
        doc="share of the rounds spent on warm-up; 1 is FedAvg",
    )
    percentile: float = param(
        97.0,
        search=(90.0, 97.0, 100.0),
        minimum=0,
        maximum=100,
        doc="percentile of p[c] just below which a class's anchor lies",
    )
    matrix: Literal["estimated", "oracle"] = param(
        "estimated", doc="oracle uses the client's true matrix from the start"
    )

    def loss(self, logits: Tensor, y: Tensor) -> Tensor:
        """After the warm-up, a row of `y` is the noise matrix's column for the node's label."""
        return super().loss(logits, y) if y.ndim == 1 else corrected_losses(logits, y)

    def oracles(self) -> set[Oracle]:
        return {Oracle.TRUE_NOISE} if self.matrix == "oracle" else set()
