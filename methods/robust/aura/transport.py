"""Entropic optimal transport by Sinkhorn's iteration.

POT's solver gives the same plans, and the tests compare with it. It checks for convergence only in
every tenth step, and so slows AURA by over a tenth: see docs/performance.md.
"""

import torch
from torch import Tensor

MOST_STEPS, ERROR = 1000, 1e-6
"""The error is the distance of the plan's column sums from uniform ones."""
LOG_DOMAIN_BELOW = 0.05
"""For a smaller regulariser, exp(-cost / regulariser) underflows in float32."""


def transport_plan(cost: Tensor, regulariser: float) -> Tensor:
    """The P with uniform marginals that minimises <P, cost> - regulariser * H(P).

    The minimum's gradient in `cost` is exactly P, so descending <P, cost> with P fixed is enough.
    """
    log_kernel, (rows, columns) = cost.detach() / -regulariser, cost.shape
    if regulariser < LOG_DOMAIN_BELOW:
        return _in_logarithms(log_kernel)
    kernel = log_kernel.exp_()
    sums, uniform = kernel.mean(dim=0), kernel.new_full([columns], 1 / columns)
    for _ in range(MOST_STEPS):
        v = uniform / sums
        u = (kernel @ v).mul_(rows).reciprocal_()
        sums = u @ kernel
        if not float(torch.dist(v * sums, uniform)) > ERROR:  # NaN ends it too
            break
    return kernel.mul_(u[:, None]).mul_(v)


def _in_logarithms(log_plan: Tensor) -> Tensor:
    rows, columns = log_plan.shape
    for _ in range(MOST_STEPS):
        log_plan = log_plan.log_softmax(dim=0).log_softmax(dim=1)
        plan = log_plan.exp() / rows
        if not (plan.sum(dim=0) - 1 / columns).norm() > ERROR:
            break
    return plan
