"""The seeded random streams that all draws come from."""

from zlib import crc32

import numpy as np

Rng = np.random.Generator


def stream(seed: int, purpose: str, index: int = 0) -> Rng:
    """A generator that depends on nothing but its arguments, so no draw moves another."""
    sequence = np.random.SeedSequence(seed, spawn_key=(crc32(purpose.encode()), index))
    return np.random.default_rng(sequence)
