"""Seeded models, so that all methods start from the same weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from ..data.arrays import Rng, stream
from .backbones.head import Headed
from .model import Backbone, Model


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


@dataclass
class ModelFactory:
    """Call it for a new backbone. At one seed, every method's n-th backbone is the same draw."""

    backbone: Backbone
    features: int
    classes: int
    seed: int
    made: int = 0

    @property
    def hidden(self) -> int:
        """The width of `Output.hidden`."""
        return self.backbone.hidden

    @property
    def dropout(self) -> float:
        return self.backbone.dropout

    def __call__(self, outputs: int | None = None, **changes: object) -> Model:
        """By default one output per class. `changes` override the backbone's parameters."""
        self.made += 1
        backbone, outputs = self.backbone.changed(**changes), outputs or self.classes
        with TorchStream(stream(self.seed, "backbone", self.made)).active():
            if not backbone.head:
                return backbone.build(self.features, outputs)
            body = backbone.build(self.features, backbone.hidden)
            return Headed(body, backbone.hidden, outputs, backbone.dropout)
