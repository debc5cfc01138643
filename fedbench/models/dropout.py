"""Dropout that spends one random bit per entry at the usual rate of one half."""

import torch
from torch import Tensor
from torch.nn import functional

# Row b holds the eight bits of the byte b, as dropout's factors 0 and 2.
_FACTORS = 2.0 * (torch.arange(256)[:, None] >> torch.arange(8) & 1)


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    if not training:
        return x
    if rate != 0.5 or not x.is_cpu:
        return functional.dropout(x, rate)
    words = torch.empty(-(-x.numel() // 64), dtype=torch.int64).random_(-(2**63), None)
    factors = _FACTORS.index_select(0, words.view(torch.uint8).int())
    return x * factors.view(-1)[: x.numel()].view(x.shape).to(x.dtype)
