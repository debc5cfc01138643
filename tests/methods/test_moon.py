import math

import pytest
import torch
from torch import tensor

from fedbench import Method
from fedbench.testing import on_synthetic, same_weights
from fedbench_methods.standard.moon import Moon, model_contrast
from helpers import (
    near,
)


def test_the_contrast_by_hand():
    h, other = tensor([[2.0, 0]], requires_grad=True), tensor([[0.0, 3]])
    assert model_contrast(h, h, other, 0.5).item() == near(0.126928, 6)
    undecided = model_contrast(h, other, other, 0.5)
    assert undecided.item() == near(math.log(2), 6)
    assert not torch.autograd.grad(undecided, h)[0].any()


@pytest.mark.parametrize(("mu", "rounds", "same"), [(0, 4, True), (5, 1, True), (1, 2, False)])
def test_when_it_is_fedavg(mu, rounds, same):
    assert same_weights(*(on_synthetic(m).run(rounds) for m in (Moon(mu=mu), Method()))) == same


def test_a_model_just_received_is_nearer_to_the_global_one():
    assert max(on_synthetic(Moon(), local_steps=1).run().logged("contrast")) < math.log(2)
