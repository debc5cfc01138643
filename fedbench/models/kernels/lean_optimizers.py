"""SGD and Adam without torch's overhead. On a small model, its checks cost more than the step."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

Tensors = list[Tensor]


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
                with torch.no_grad():
                    # A fused step takes it for granted that each tensor is one block of memory.
                    whole = [each.contiguous() for each in parameters]
                    gradients = [each.grad.contiguous() for each in parameters]
                    self._update(parameters, whole, gradients, group)
                    for parameter, stepped in zip(parameters, whole, strict=True):
                        if stepped is not parameter:
                            parameter.copy_(stepped)
                torch.autograd.graph.increment_version(parameters)  # fused steps leave that undone
        return loss

    step.hooked = True  # type: ignore[attr-defined]  # keeps torch's profiling wrapper off

    def _update(self, keys: Tensors, parameters: Tensors, gradients: Tensors, group: Any) -> None:
        raise NotImplementedError

    def _states(self, parameters: list[Tensor], *means: str) -> list[dict[str, Any]]:
        states = [self.state[parameter] for parameter in parameters]
        for parameter, state in zip(parameters, states, strict=True):
            if not state:
                state.update({name: parameter.new_zeros(parameter.shape) for name in means}, step=0)
            state["step"] += 1
        return states


class LeanSGD(_Lean):
    """torch's fused SGD, bit for bit."""

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, momentum: float, weight_decay: float
    ) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    def _update(self, keys: Tensors, parameters: Tensors, gradients: Tensors, group: Any) -> None:
        states = self._states(keys, "momentum_buffer") if group["momentum"] else []
        torch._fused_sgd_(
            parameters,
            gradients,
            [state["momentum_buffer"] for state in states],
            weight_decay=group["weight_decay"],
            momentum=group["momentum"],
            lr=group["lr"],
            dampening=0,
            nesterov=False,
            maximize=False,
            is_first_step=False,
        )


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

    def _update(self, keys: Tensors, parameters: Tensors, gradients: Tensors, group: Any) -> None:
        states, device = self._states(keys, "exp_avg", "exp_avg_sq"), parameters[0].device
        torch._fused_adam_(
            parameters,
            gradients,
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [_as_tensor(state["step"], device) for state in states],
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
            amsgrad=False,
            maximize=False,
        )


@lru_cache(maxsize=64)
def _as_tensor(step: int, device: torch.device) -> Tensor:
    """Clients count the same steps, so they can share these."""
    return torch.tensor(step, dtype=torch.float32, device=device)
