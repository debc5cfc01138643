from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from fedbench import ALL_TASKS, Method, Output, Targets, param

from .._shared.losses import kl, no_targets
from .fednoro import NoRoClient, NoRoServer

SHARPNESS = 10
"""A label starts as so many times its indicator, before the softmax (K)."""


class ELCClient(NoRoClient):
    method: "FedELC"  # type: ignore[assignment]

    def setup(self) -> None:
        super().setup()
        self.soft = SHARPNESS * one_hot(self.labels.y, self.labels.classes).to(self.graph.x.dtype)
        self.soft.requires_grad_()

    def before_training(self) -> None:
        """It needs no teacher."""

    def after_training(self) -> None:
        if self.is_noisy:
            chances = self.infer().logits[self.labels.nodes].softmax(dim=1)
            posterior = (self.soft.detach().softmax(dim=1) + chances) / 2
            self.soft.data = SHARPNESS * posterior
            self.flag(posterior.argmax(dim=1) != self.labels.y, posterior)

    def targets(self) -> Targets:
        """A noisy client's whole loss is the extra one."""
        return no_targets(self.labels) if self.is_noisy else super().targets()

    def extra_loss(self, out: Output) -> Tensor | float:
        if not self.is_noisy:
            return 0
        return self.method.triplet(out.logits[self.labels.nodes], self.soft, self.labels.y)

    def adjust_gradients(self) -> None:
        if self.soft.grad is not None:
            # The authors' rate is for the mean over a batch of 64.
            self.soft.data -= self.method.label_lr * len(self.labels) / 64 * self.soft.grad
            self.soft.grad = None


class FedELC(Method):
    """Finds noisy clients as FedNoRo does, and lets those learn their labels with their weights.

    A noisy client keeps a soft label q for each training node. With p the prediction and C classes,
    both descend KL(p || q) / C + alpha CE(q, given label) + beta H(p) / C. After each round q is
    averaged with p. The server trusts noisy clients less, as FedNoRo's does.
    """

    tasks = ALL_TASKS
    citation = (
        "Jiang, Sun, Li, Xue, Li, Wu, Xu, Wang and Liu. Tackling Noisy Clients in Federated "
        "Learning with End-to-end Label Correction. CIKM 2024."
    )
    departures = (
        "It detects noisy clients and averages as `fednoro` does, with the same deviations.",
        "Each step uses all training nodes, so the learning rate of the soft labels is scaled to "
        "match a batch of 64.",
    )
    client = ELCClient
    server = NoRoServer

    warmup: float = param(
        0.2,
        search=(0.1, 0.2, 0.3),
        minimum=0,
        maximum=1,
        doc="share of the rounds spent on warm-up",
    )
    faithful: float = param(0.5, search=(0.1, 0.2, 0.5), minimum=0, doc="weight of the CE (alpha)")
    entropy: float = param(0.2, search=(0.2, 0.5), minimum=0, doc="weight of H (beta)")
    label_lr: float = param(1000.0, minimum=0, doc="the labels' learning rate (eta)")
    guard: bool = param(False, doc="flag nobody unless the groups differ clearly")

    def triplet(self, logits: Tensor, soft: Tensor, y: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=1)
        entropy = -(log_p.exp() * log_p).sum(dim=1)
        terms = kl(log_p, soft.log_softmax(dim=1)) + self.entropy * entropy
        return terms.mean() / logits.shape[1] + self.faithful * cross_entropy(soft, y)
