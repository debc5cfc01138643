"""Dropout that spends one random bit per entry at the usual rate of one half."""

import numpy as np
import torch
from torch import Tensor

# Row b holds the eight bits of the byte b, as dropout's factors 0 and 2.
_FACTORS = (2 * (np.arange(256)[:, None] >> np.arange(8) & 1)).astype(np.float32)


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    return x * dropout_factors(x, rate) if training and rate else x


def dropout_factors(x: Tensor, rate: float) -> Tensor:
    """For each entry of `x`, 0 with a chance of `rate`, and else 1 / (1 - rate)."""
    if rate != 0.5 or not x.is_cpu:
        return torch.dropout(torch.ones_like(x), rate, train=True)
    words = torch.empty(-(-x.numel() // 64), dtype=torch.int64).random_(-(2**63), None)
    # NumPy's lookup is several times faster than torch's for rows so short.
    factors = _FACTORS.take(words.numpy(force=True).view(np.uint8), axis=0, mode="wrap")
    return torch.as_tensor(factors.reshape(-1)[: x.numel()].reshape(x.shape), dtype=x.dtype)
