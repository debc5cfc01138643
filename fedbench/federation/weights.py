"""A model's tensors by name, with the arithmetic that papers write on them."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn


class Weights(dict[str, Tensor]):
    """Supports `+` and `-` with other weights, and `*` and `/` with a number."""

    @staticmethod
    def of(model: nn.Module) -> "Weights":
        """A copy of the model's parameters and floating-point buffers."""
        return Weights(named_tensors(model)).copied()

    @staticmethod
    def gradients_of(model: nn.Module) -> "Weights":
        """A copy of the model's gradients, with zeros where it has none."""
        return Weights(
            (name, torch.zeros_like(tensor) if tensor.grad is None else tensor.grad.clone())
            for name, tensor in named_tensors(model).items()
        )

    @staticmethod
    def mean(models: Iterable[Mapping[str, Tensor]], shares: Iterable[float]) -> "Weights":
        """The weighted mean, summed in the given order. The shares need not sum to 1."""
        shares = [float(share) for share in shares]
        whole = sum(shares)
        (first, share), *others = zip(models, shares, strict=True)
        total = Weights(first) * (share / whole)
        for model, share in others:
            for name, tensor in total.items():
                tensor.add_(model[name], alpha=share / whole)
        return total

    def load_into(self, model: nn.Module) -> None:
        """Overwrites in place, so an optimiser stays attached. Unnamed tensors are left alone."""
        tensors = named_tensors(model)
        with torch.no_grad():
            for name, value in self.items():
                tensors[name].copy_(value)

    def add_to_gradients(self, model: nn.Module) -> None:
        for name, parameter in model.named_parameters():
            if name in self and parameter.grad is not None:
                parameter.grad.add_(self[name])

    def copied(self) -> "Weights":
        return Weights({name: tensor.detach().clone() for name, tensor in self.items()})

    def zeros(self) -> "Weights":
        return Weights({name: torch.zeros_like(tensor) for name, tensor in self.items()})

    def flatten(self) -> Tensor:
        return torch.cat([tensor.reshape(-1) for tensor in self.values()])

    def unflatten(self, vector: Tensor) -> "Weights":
        """`vector`, cut into these names and shapes."""
        parts = vector.split([tensor.numel() for tensor in self.values()])
        return Weights({k: part.view_as(self[k]) for k, part in zip(self, parts, strict=True)})

    def __add__(self, other: Mapping[str, Tensor]) -> "Weights":
        return Weights({name: tensor + other[name] for name, tensor in self.items()})

    def __sub__(self, other: Mapping[str, Tensor]) -> "Weights":
        return Weights({name: tensor - other[name] for name, tensor in self.items()})

    def __mul__(self, factor: float) -> "Weights":
        return Weights({name: tensor * factor for name, tensor in self.items()})

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Weights":
        return Weights({name: tensor / divisor for name, tensor in self.items()})


def squared_distance(model: nn.Module, weights: Mapping[str, Tensor]) -> Tensor:
    """||model - weights||^2 over the parameters that `weights` names, differentiable in `model`."""
    terms = [
        nn.functional.mse_loss(parameter, weights[name], reduction="sum")
        for name, parameter in model.named_parameters()
        if name in weights
    ]
    return torch.stack(terms).sum()


def named_tensors(model: nn.Module) -> dict[str, Tensor]:
    """Parameters and floating-point buffers."""
    buffers = {name: each for name, each in model.named_buffers() if each.is_floating_point()}
    return {**dict(model.named_parameters()), **buffers}
