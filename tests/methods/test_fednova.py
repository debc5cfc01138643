from fedbench import Method
from fedbench.testing import on_synthetic, same_weights, toy
from fedbench_methods.standard.fednova import FedNova
from helpers import near, scalar


def test_a_round_by_hand():
    """One step moves client 0 by -0.1, and three move client 1 by 2 (1 - 0.8^3)."""
    trial = toy(FedNova()).run(1)
    assert trial.logged("steps") == [[1, 3]]
    assert scalar(trial.server.weights) == near(1 + 2.5 * (-0.1 / 4 + 0.75 * 0.976 / 3))


def test_with_equal_steps_it_is_fedavg():
    trials = (
        on_synthetic(m, partition="dirichlet:1").run() for m in (FedNova(uneven=False), Method())
    )
    assert same_weights(*trials, 1e-5)
