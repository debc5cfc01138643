"""The server's optimiser, which takes what a round proposes for a gradient."""

from .optimizer_makers import OptimizerMaker
from .weights import Weights


class ServerStep:
    """Buffers, such as a running variance, take the proposed values as they are."""

    def __init__(self, make: OptimizerMaker, start: Weights, buffers: frozenset[str]) -> None:
        self._parameters = Weights({k: start[k] for k in start if k not in buffers}).copied()
        self._optimizer = make(self._parameters.values()) if self._parameters else None

    def towards(self, proposed: Weights) -> Weights:
        for name, parameter in self._parameters.items():
            parameter.grad = parameter - proposed[name] if name in proposed else None
        if self._optimizer:
            self._optimizer.step()
        return Weights({k: self._parameters.get(k, each) for k, each in proposed.items()}).copied()
