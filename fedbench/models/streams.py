"""Random streams for torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..seeds import Rng


class TorchStream:
    """A private state of the device's generator, from which dropout and initialisers draw."""

    def __init__(self, rng: Rng) -> None:
        device = torch.empty(0).device
        self.generator = torch.Generator(device if device.type == "cuda" else "cpu")
        self.generator.manual_seed(int(rng.integers(2**63)))

    @property
    def _default(self) -> torch.Generator:
        device = self.generator.device
        is_cuda = device.type == "cuda"
        return torch.cuda.default_generators[device.index] if is_cuda else torch.default_generator

    @contextmanager
    def active(self) -> Iterator[None]:
        outer = self._default.get_state()
        self._default.set_state(self.generator.get_state())
        try:
            yield
        finally:
            self.generator.set_state(self._default.get_state())
            self._default.set_state(outer)
