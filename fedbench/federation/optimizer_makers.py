"""The optimisers that a method gets: the table's, unless it brings its own."""

from collections.abc import Callable, Iterable
from types import MethodType
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from ..plugins.choice import choose
from .clock import Clock
from .method import Method
from .optimizers import SGD, Adam, Optimizer
from .schedules import Constant

if TYPE_CHECKING:
    from ..planning.settings import Settings

OptimizerMaker = Callable[[Iterable[Tensor]], torch.optim.Optimizer]


def client_optimizer(method: Method, settings: "Settings") -> tuple[Optimizer, float, float]:
    """With its rate and weight decay. The table's rate may suit none but the table's optimiser."""
    decay = settings.weight_decay if method.weight_decay is None else method.weight_decay
    if method.optimizer is None:
        return settings.optimizer.plugin, method.lr or settings.lr, decay
    own = choose(Optimizer, method.optimizer).plugin
    return own, method.lr or own.lr or own.usual_lr(on_server=False), decay


def treats_numbers_alike(method: Method, settings: "Settings") -> bool:
    """If so, one optimiser over the clients' stacked weights does what each of theirs would."""
    return not settings.clip and type(client_optimizer(method, settings)[0]) in (SGD, Adam)


def for_clients(method: Method, settings: "Settings", clock: Clock) -> OptimizerMaker:
    optimizer, lr, decay = client_optimizer(method, settings)
    return lambda parameters: _governed(optimizer.build(parameters, lr, decay), settings, clock)


def for_server(method: Method, settings: "Settings") -> OptimizerMaker | None:
    own = method.optimizer_on_server()
    if (choice := settings.server_optimizer if own is None else choose(Optimizer, own)) is None:
        return None
    lr = choice.plugin.lr or choice.plugin.usual_lr(on_server=True)
    return lambda parameters: choice.plugin.build(parameters, lr, 0)


def _governed(
    optimizer: torch.optim.Optimizer, settings: "Settings", clock: Clock
) -> torch.optim.Optimizer:
    """Clipping and the schedule go into `step`, so a method's own loop cannot miss them."""
    schedule, clip, plain_step = settings.schedule.plugin, settings.clip, type(optimizer).step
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
