"""Random streams for torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..seeds import Rng


class TorchStream:
    """A private state of the device's generator, from which dropout and initialisers draw."""

    def __init__(self, rng: Rng) -> None:
        device = torch.empty(0).device
        self._generator = (
            torch.cuda.default_generators[device.index]
            if device.type == "cuda"
            else torch.default_generator
        )
        self._state = torch.Generator(device).manual_seed(int(rng.integers(2**63))).get_state()

    @contextmanager
    def active(self) -> Iterator[None]:
        outer = self._generator.get_state()
        self._generator.set_state(self._state)
        try:
            yield
        finally:
            self._state = self._generator.get_state()
            self._generator.set_state(outer)
