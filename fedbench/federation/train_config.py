"""The settings that training reads, and the optimisers that follow from them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import MethodType
from typing import Any, Literal, Protocol

import torch
from torch import Tensor

from ..data.scenario import Task
from ..models.kernels.optimizer_steps import clip_gradients
from ..models.model import Backbone
from ..plugins.resolved import ResolvedPlugin, choose
from .attacks import Attack
from .clock import Clock
from .compression import Compressor
from .method import Method
from .optimizers import Optimizer
from .privacy import Privacy
from .schedules import Constant, Schedule

OptimizerMaker = Callable[[Iterable[Tensor]], torch.optim.Optimizer]


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Protocol):
    """The part of a run's `Settings` that a federation needs."""

    task: Task
    rounds: int
    local_steps: int
    batch_size: int
    fanout: int
    backbone: ResolvedPlugin[Backbone]
    optimizer: ResolvedPlugin[Optimizer]
    lr: float
    weight_decay: float
    schedule: ResolvedPlugin[Schedule]
    clip: float
    server_optimizer: ResolvedPlugin[Optimizer] | None
    participation: float
    averaging: Literal["size", "equal"]
    initial_bias: Literal["zero", "prior"]
    scored: Literal["declared", "own"]
    attack: ResolvedPlugin[Attack] | None
    privacy: ResolvedPlugin[Privacy] | None
    compress: ResolvedPlugin[Compressor] | None
    stragglers: float
    straggling: Literal["partial", "drop"]


def client_optimizer(method: Method, settings: TrainConfig) -> tuple[Optimizer, float, float]:
    """Return the clients' optimiser, its learning rate and its weight decay.

    A method's own optimiser does not take `--lr`, which may suit only `--optimizer`.
    """
    decay = settings.weight_decay if method.weight_decay is None else method.weight_decay
    if method.optimizer is None:
        return settings.optimizer.plugin, method.lr or settings.lr, decay
    own = choose(Optimizer, method.optimizer).plugin
    return own, method.lr or own.lr or own.usual_lr(on_server=False), decay


def client_optimizers(method: Method, settings: TrainConfig, clock: Clock) -> OptimizerMaker:
    """Return the function that makes a client's optimisers."""
    optimizer, lr, decay = client_optimizer(method, settings)
    schedule, clip = settings.schedule.plugin, settings.clip
    return lambda each: with_schedule(optimizer.build(each, lr, decay), schedule, clock, clip)


@dataclass(frozen=True)
class JointStep:
    """How to step many clients with one optimiser."""

    make: OptimizerMaker
    """Its optimisers follow the schedule, and leave clipping to the caller."""
    clip: float


def joint_step(method: Method, settings: TrainConfig, clock: Clock) -> JointStep | None:
    """Return how the clients can share an optimiser, or None if each needs its own."""
    optimizer, lr, decay = client_optimizer(method, settings)

    def make(parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        return with_schedule(
            optimizer.build(parameters, lr, decay), settings.schedule.plugin, clock
        )

    return JointStep(make, settings.clip) if optimizer.elementwise else None


def server_optimizers(method: Method, settings: TrainConfig) -> OptimizerMaker | None:
    """Return the function that makes the server's optimiser, or None if it has none."""
    own = method.optimizer_on_server()
    if (choice := settings.server_optimizer if own is None else choose(Optimizer, own)) is None:
        return None
    lr = choice.plugin.lr or choice.plugin.usual_lr(on_server=True)
    return lambda parameters: choice.plugin.build(parameters, lr, 0)


def with_schedule(
    optimizer: torch.optim.Optimizer, schedule: Schedule, clock: Clock, clip: float = 0
) -> torch.optim.Optimizer:
    """Put clipping and the schedule into `step`, so that a method's own loop cannot miss them."""
    plain_step = type(optimizer).step
    if schedule == Constant() and not clip:
        return optimizer

    def step(optimizer: torch.optim.Optimizer, *closure: Any) -> Any:
        groups, factor = optimizer.param_groups, schedule.factor(clock)
        if clip:
            clip_gradients([each for group in groups for each in group["params"]], clip)
        rates = [group["lr"] for group in groups]
        for group in groups:
            group["lr"] *= factor
        loss = plain_step(optimizer, *closure)
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = rate  # a method may keep a schedule of its own
        return loss

    vars(optimizer)["step"] = MethodType(step, optimizer)
    return optimizer
