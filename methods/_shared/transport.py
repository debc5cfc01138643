"""Entropic optimal transport."""

import warnings

import numpy as np
import torch
from torch import Tensor

LOG_DOMAIN_BELOW = 0.05
"""For a smaller regulariser, exp(-cost / regulariser) underflows in float32."""


def transport_plan(cost: Tensor, regulariser: float) -> Tensor:
    """The P with uniform marginals that minimises <P, cost> - regulariser * H(P).

    The minimum's gradient in `cost` is exactly P, so descending <P, cost> with P fixed is enough.
    """
    import ot  # takes seconds, which only a run should pay

    costs = cost.numpy(force=True)  # on a CPU, POT is faster with NumPy than with torch
    rows, columns = (np.full(size, 1 / size, costs.dtype) for size in costs.shape)
    solver = "sinkhorn_log" if regulariser < LOG_DOMAIN_BELOW else "sinkhorn"
    with warnings.catch_warnings(action="ignore"):  # on NaN; the engine reports the divergence
        # POT's own threshold is out of float32's reach, and would only spend every iteration.
        plan = ot.sinkhorn(rows, columns, costs, regulariser, solver, numItermax=1000, stopThr=1e-6)
    return torch.as_tensor(plan).to(cost)
