"""How a table's methods train, and the optimisers that this gives one method."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import MethodType
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from ..plugins.choice import Choice, choose
from .clock import Clock
from .method import Method
from .optimizers import Optimizer
from .schedules import Constant, Schedule

Averaging = Literal["size", "equal"]
ScoredModel = Literal["declared", "own"]
OptimizerMaker = Callable[[Iterable[Tensor]], torch.optim.Optimizer]


@dataclass(frozen=True, kw_only=True)
class Training:
    """What all methods in a table share, unless one brings an optimiser or a rate of its own."""

    rounds: int
    local_steps: int
    optimizer: Choice[Optimizer]
    lr: float
    weight_decay: float
    schedule: Choice[Schedule]
    clip: float
    server_optimizer: Choice[Optimizer] | None
    participation: float
    averaging: Averaging
    scored: ScoredModel

    @property
    def choices(self) -> dict[str, Choice[Any]]:
        return {name: each for name, each in vars(self).items() if isinstance(each, Choice)}

    def client_optimizer(self, method: Method) -> tuple[Optimizer, float]:
        """With its rate. The table's rate is for the table's optimiser, and may suit no other."""
        if method.optimizer is None:
            return self.optimizer.plugin, method.lr or self.lr
        own = choose(Optimizer, method.optimizer).plugin
        return own, method.lr or own.lr or own.usual_lr(on_server=False)

    def weight_decay_of(self, method: Method) -> float:
        return self.weight_decay if method.weight_decay is None else method.weight_decay

    def for_clients(self, method: Method, clock: Clock) -> OptimizerMaker:
        optimizer, lr = self.client_optimizer(method)
        decay = self.weight_decay_of(method)
        return lambda parameters: self._governed(optimizer.build(parameters, lr, decay), clock)

    def for_server(self, method: Method) -> OptimizerMaker | None:
        own = method.optimizer_on_server()
        if (choice := self.server_optimizer if own is None else choose(Optimizer, own)) is None:
            return None
        lr = choice.plugin.lr or choice.plugin.usual_lr(on_server=True)
        return lambda parameters: choice.plugin.build(parameters, lr, 0)

    def _governed(self, optimizer: torch.optim.Optimizer, clock: Clock) -> torch.optim.Optimizer:
        """Clipping and the schedule go into `step`, so a method's own loop cannot miss them."""
        schedule, clip, plain_step = self.schedule.plugin, self.clip, type(optimizer).step
        if schedule == Constant() and not clip:
            return optimizer

        def step(optimizer: torch.optim.Optimizer, *closure: Any) -> Any:
            groups, factor = optimizer.param_groups, schedule.factor(clock)
            if clip:
                clip_grad_norm_([each for group in groups for each in group["params"]], clip)
            rates = [group["lr"] for group in groups]
            for group in groups:
                group["lr"] *= factor
            loss = plain_step(optimizer, *closure)
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate  # a method may keep a schedule of its own
            return loss

        vars(optimizer)["step"] = MethodType(step, optimizer)
        return optimizer
