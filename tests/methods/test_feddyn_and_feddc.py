import numpy as np
import pytest
from torch.testing import assert_close

from fedbench import Weights
from fedbench.testing import on_synthetic, same_weights, toy
from fedbench_methods.standard.feddc import FedDC
from fedbench_methods.standard.feddyn import FedDyn
from fedbench_methods.standard.fedprox import FedProx
from helpers import client_scalars, scalar


def test_feddyn_toy():
    trial = toy(FedDyn(strength=1)).run(1)
    server = trial.server
    assert [scalar(client.drift) for client in trial.clients] == pytest.approx([-0.18, 0.68])
    assert (scalar(trial.scored_weights()[0]), scalar(server.weights)) == pytest.approx(
        (1.465, 1.93)
    )
    assert client_scalars(trial.run(1)) == pytest.approx([1.615, 2.1782])
    assert (scalar(server.average), scalar(server.weights)) == pytest.approx((2.0374, 2.6098))
    assert scalar(trial.run(200).server.weights) == pytest.approx(18 / 7)


def test_feddc_toy():
    trial = toy(FedDC(strength=1)).run(1)
    server = trial.server
    assert [scalar(client.control) for client in trial.clients] == pytest.approx([0.9, -3.4])
    assert (scalar(server.control), scalar(server.weights)) == pytest.approx((-2.325, 1.93))
    assert client_scalars(trial.run(1)) == pytest.approx([2.1955, 1.99545])
    assert [scalar(client.drift) for client in trial.clients] == pytest.approx([0.0855, 0.74545])
    assert (scalar(server.average), scalar(server.weights)) == pytest.approx((2.0454625, 2.625925))
    assert scalar(trial.run(200).server.weights) == pytest.approx(18 / 7)


@pytest.mark.parametrize(
    ("method", "state"), [(FedDyn, "drift"), (FedDC, "drift"), (FedDC, "control")]
)
def test_the_server_holds_the_mean_over_all_clients(method, state):
    trial = on_synthetic(method(), clients=4, participation=0.5)
    server = trial.server
    for _ in range(4):
        each = [getattr(client, state) for client in trial.run(1).clients]
        assert_close(getattr(server, state), Weights.mean(each, [p.weight for p in server.peers]))
        assert_close(server.weights - server.average, server.drift)


@pytest.mark.parametrize("strength", [0, 0.5])
def test_round_one_is_fedprox_and_then_a_doubled_step(strength):
    trial = on_synthetic(FedDyn(strength=strength))
    start = trial.server.weights
    fedprox = on_synthetic(FedProx(mu=strength), optimizer="sgd:0.1")
    assert same_weights(trial.run(1), fedprox.run(1), tolerance=1e-5)
    assert_close(trial.server.weights, 2 * trial.server.average - start)


def test_feddc_without_controls_is_feddyn():
    trial = on_synthetic(FedDC(strength=0.01))
    for _ in range(6):
        for holder in (trial.server, *trial.clients):
            holder.control = holder.control.zeros()
        trial.run(1)
    assert same_weights(trial, on_synthetic(FedDyn(strength=0.01)).run())


def test_the_global_control_adds_to_the_gradient():
    plain, shifted = (toy(FedDC(), local_steps=1).run(1) for _ in range(2))
    shifted.server.control["v"] += 0.7
    gaps = np.subtract(client_scalars(plain.run(1)), client_scalars(shifted.run(1)))
    assert gaps == pytest.approx([0.1 * 0.7] * 2)
