"""SGD and Adam without torch's overhead. On a small model, its checks cost more than the step."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer


class _Lean(Optimizer):
    def add_param_group(self, param_group: dict[str, Any]) -> None:
        # The inherited one imports torch's compiler, which takes seconds in every worker.
        given = param_group["params"]
        parameters = [given] if isinstance(given, Tensor) else list(given)
        self.param_groups.append(self.defaults | param_group | {"params": parameters})

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if parameters := [p for p in group["params"] if p.grad is not None]:
                self._update(parameters, group)
        return loss

    step.hooked = True  # type: ignore[attr-defined]  # keeps torch's profiling wrapper off

    def _update(self, parameters: list[Any], group: dict[str, Any]) -> None:
        raise NotImplementedError


class LeanSGD(_Lean):
    """torch's SGD, bit for bit."""

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, momentum: float, weight_decay: float
    ) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def _update(self, parameters: list[Any], group: dict[str, Any]) -> None:
        for parameter in parameters:
            step = parameter.grad.add(parameter, alpha=group["weight_decay"])
            if group["momentum"]:
                if state := self.state[parameter]:
                    step = state["momentum_buffer"].mul_(group["momentum"]).add_(step)
                state["momentum_buffer"] = step
            parameter.add_(step, alpha=-group["lr"])


class LeanAdam(_Lean):
    """torch's fused Adam, bit for bit."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        defaults = {"lr": lr, "weight_decay": weight_decay, "betas": betas, "eps": eps}
        super().__init__(parameters, defaults)

    def _update(self, parameters: list[Any], group: dict[str, Any]) -> None:
        states = [self.state[parameter] for parameter in parameters]
        for parameter, state in zip(parameters, states, strict=True):
            if not state:
                state["step"] = 0
                state["exp_avg"] = torch.zeros_like(parameter)
                state["exp_avg_sq"] = torch.zeros_like(parameter)
            state["step"] += 1
        with torch.no_grad():
            torch._fused_adam_(
                parameters,
                list(map(_gradient, parameters)),
                [state["exp_avg"] for state in states],
                [state["exp_avg_sq"] for state in states],
                [],
                [_as_tensor(state["step"], parameters[0].device) for state in states],
                lr=group["lr"],
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                weight_decay=group["weight_decay"],
                eps=group["eps"],
                amsgrad=False,
                maximize=False,
            )
        torch.autograd.graph.increment_version(parameters)  # the fused step leaves that undone


def _gradient(parameter: Any) -> Any:
    """In its parameter's memory layout, which the fused step takes for granted."""
    if parameter.grad.stride() == parameter.stride():
        return parameter.grad
    return torch.empty_like(parameter).copy_(parameter.grad)


@lru_cache(maxsize=64)
def _as_tensor(step: int, device: torch.device) -> Tensor:
    """Clients count the same steps, so they can share these."""
    return torch.tensor(step, dtype=torch.float32, device=device)
