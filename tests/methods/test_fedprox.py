import pytest

from fedbench import Method
from fedbench.testing import on_synthetic, same_weights, toy
from fedbench_methods.standard.fedprox import FedProx
from helpers import client_scalars, scalar


def test_toy():
    trial = toy(FedProx(mu=1)).run(1)
    assert client_scalars(trial) == pytest.approx([0.82, 1.68])
    assert scalar(trial.server.weights) == pytest.approx(1.465)
    assert scalar(trial.run(1).server.weights) == pytest.approx(1.7905)
    assert scalar(trial.run(100).server.weights) == pytest.approx(2.55)


@pytest.mark.parametrize(("mu", "steps", "same"), [(0, 3, True), (5, 1, True), (0.01, 3, False)])
def test_when_it_is_fedavg(mu, steps, same):
    trials = (
        on_synthetic(method, local_steps=steps).run() for method in (FedProx(mu=mu), Method())
    )
    assert same_weights(*trials) == same
