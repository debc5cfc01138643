from copy import deepcopy

import pytest
import torch

from fedbench import Weights
from fedbench.federation.optimizers import LeanAdam


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_lean_adam_is_torchs_bit_for_bit(dtype):
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Linear(5, 4), torch.nn.Linear(4, 2)).to(dtype)
    theirs, x = deepcopy(ours), torch.randn(9, 5, dtype=dtype)
    for model, optimizer in (
        (ours, LeanAdam(ours[0].parameters(), 0.01, 5e-4)),
        (theirs, torch.optim.Adam(theirs[0].parameters(), 0.01, weight_decay=5e-4, fused=True)),
    ):
        optimizer.add_param_group({"params": model[1].parameters(), "lr": 0.1})
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2)
        for step in range(6):
            optimizer.zero_grad()
            (model if step % 2 else model[0])(x).square().sum().backward()
            optimizer.step()
            schedule.step()
    assert Weights.of(ours).flatten().equal(Weights.of(theirs).flatten())
