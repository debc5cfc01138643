"""Sparsification and quantisation of updates."""

import math

import numpy as np
import torch
from torch import Tensor

from fedbench import Compressor, param

NUMBER_BYTES = 4
"""Of a float, and of an index."""


class TopK(Compressor):
    """Sends only the entries of the largest magnitude, each with its index."""

    citation = "Stich, Cordonnier and Jaggi. Sparsified SGD with Memory. NeurIPS 2018."
    departures = ("The largest entries are sought in the whole update, not layer by layer.",)
    bare_parameter = "share"

    share: float = param(above=0, maximum=1, doc="share of the entries that are sent")
    error_feedback: bool = param(True, doc="add what was lost to the client's next update")

    def compress(self, update: Tensor, rng: np.random.Generator) -> tuple[Tensor, int]:
        count = max(1, round(self.share * len(update)))
        # NumPy selects several times faster than torch's topk.
        kept = torch.as_tensor(np.argpartition(update.abs().numpy(force=True), -count)[-count:])
        return torch.zeros_like(update).index_copy_(0, kept, update[kept]), 2 * NUMBER_BYTES * count


class Quantize(Compressor):
    """Rounds each entry at random to one of 2^bits levels, so that it is right on average.

    The levels are evenly spaced from the least entry to the greatest, which are sent too.
    """

    citation = (
        "Konečný, McMahan, Yu, Richtárik, Suresh and Bacon. Federated Learning: Strategies for "
        "Improving Communication Efficiency. arXiv:1610.05492, 2016."
    )
    departures = ("One range serves the whole update, which is not rotated first.",)
    bare_parameter = "bits"

    bits: int = param(minimum=1, maximum=16, doc="bits for each entry")

    def compress(self, update: Tensor, rng: np.random.Generator) -> tuple[Tensor, int]:
        (low, high), top = update.aminmax(), 2**self.bits - 1
        step = ((high - low) / top).clamp(min=torch.finfo(update.dtype).tiny)
        chances = torch.as_tensor(rng.random(len(update), np.float32))
        levels = ((update - low) / step + chances).floor().clamp(max=top)
        return low + step * levels, math.ceil(self.bits * len(update) / 8) + 2 * NUMBER_BYTES
