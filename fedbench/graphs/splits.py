"""Which nodes train, validate and test."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from ..specs.errors import InputError
from ..specs.params import Param, show
from .arrays import Array, Rng, floor_share, groups


class Role(IntEnum):
    UNUSED = 0
    TRAIN = 1
    VAL = 2
    TEST = 3


@dataclass(frozen=True)
class Split:
    train: float
    val: float
    test: float

    @classmethod
    def parse(cls, text: str) -> Self:
        remedy = "Give the train, validation and test shares, as in 0.2/0.4/0.4."
        parts = text.split("/")
        if len(parts) != 3:
            raise InputError(f"cannot read the split {text!r}. {remedy}")
        share = Param(type=float, minimum=0, maximum=1)
        train, val, test = (float(str(share.parse("a share of the split", p))) for p in parts)
        if not math.isclose(train + val + test, 1, abs_tol=1e-6):
            raise InputError(f"the split {text} sums to {train + val + test:g}, not 1. {remedy}")
        if not (train and test):
            raise InputError(f"the split {text} needs both training and test nodes. {remedy}")
        return cls(train, val, test)

    def __str__(self) -> str:
        return "/".join(map(show, (self.train, self.val, self.test)))

    def roles(self, strata: Array, rng: Rng) -> Array:
        """Splits each stratum at random, rounding train and validation down.

        Nodes in a negative stratum stay unused.
        """
        roles = np.full(len(strata), Role.UNUSED, dtype=np.int8)
        shuffled = rng.permutation(np.flatnonzero(strata >= 0))
        for positions in groups(strata[shuffled]):
            nodes = shuffled[positions]
            train = floor_share(self.train, len(nodes))
            val = train + floor_share(self.val, len(nodes))
            roles[nodes[:train]] = Role.TRAIN
            roles[nodes[train:val]] = Role.VAL
            roles[nodes[val:]] = Role.TEST
        return roles
