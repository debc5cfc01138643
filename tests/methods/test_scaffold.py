import pytest
import torch

from fedbench import Method, Weights
from fedbench.testing import client_data, on_clients, on_synthetic, same_weights, toy
from fedbench.testing.toy import Parabola
from fedbench_methods.standard.scaffold import Scaffold
from helpers import client_scalars, scalar


def test_the_toy_problem_reaches_its_optimum():
    trial = toy(Scaffold()).run(1)
    assert [scalar(client.control) for client in trial.clients] == pytest.approx([0.95, -3.6])
    assert scalar(trial.server.control) == pytest.approx(-2.4625)
    assert client_scalars(trial.run(1)) == pytest.approx([1.8573, 1.83045])
    assert scalar(trial.server.weights) == pytest.approx(1.8371625)
    assert scalar(trial.server.control) == pytest.approx(-1.7233125)
    assert scalar(trial.run(100).server.weights) == pytest.approx(18 / 7)


def test_the_server_rate_shortens_the_step():
    assert scalar(toy(Scaffold(server_lr=0.5)).run(1).server.weights) == pytest.approx(1.24625)


def test_round_one_is_fedavg_at_twice_the_traffic():
    scaffold, fedavg = on_synthetic(Scaffold()).run(1), on_synthetic(Method()).run(1)
    assert same_weights(scaffold, fedavg)
    assert (scaffold.bytes_up, scaffold.bytes_down) == (2 * fedavg.bytes_up, 2 * fedavg.bytes_down)


@pytest.mark.parametrize("participation", [1, 0.5])
def test_the_servers_control_is_the_mean_over_all_clients(participation):
    trial = on_synthetic(Scaffold(), clients=4, participation=participation)
    for _ in range(4):
        controls = [client.control for client in trial.run(1).clients]
        mean = Weights.mean(controls, [peer.weight for peer in trial.server.peers])
        torch.testing.assert_close(trial.server.control, mean)


def test_under_adam_a_control_is_still_a_gradient_without_decay():
    client = client_data(torch.tensor([[0.0005, 0.0]], dtype=torch.float64), [], {0: 0})
    trial = on_clients(Scaffold(), [client], backbone=Parabola(), local_steps=1).run(1)
    assert scalar(trial.clients[0].control) == pytest.approx(0.001)
