import pytest

from fedbench import Method
from fedbench.testing import on_synthetic, same_weights, toy
from fedbench_methods.standard.fedopt import FedAdam, FedAvgM, FedYogi
from helpers import near, scalar


# On the toy problem, the clients' average is 0.6825 w + 0.81: at first 0.4925 above w.
@pytest.mark.parametrize(
    ("method", "path"),
    [
        (FedAvgM(optimizer=None), [1.4925, 2.2719]),
        (FedAdam(server_lr=1, tau=0.5), [1.4962, 1.9410]),
        (FedYogi(server_lr=1, tau=0.5), [1.4962, 1.9403]),
    ],
)
def test_two_rounds_by_hand(method, path):
    trial = toy(method)
    assert [scalar(trial.run(1).server.weights) for _ in path] == near(path)


def test_without_momentum_it_is_fedavg():
    fedavg = on_synthetic(Method(), optimizer="sgd:0.3").run()
    assert same_weights(on_synthetic(FedAvgM(server_momentum=0)).run(), fedavg, 1e-5)


def test_a_methods_own_takes_the_place_of_the_tables():
    own = on_synthetic(FedAdam(), server_optimizer="sgd:lr=5").run()
    tables = on_synthetic(Method(), server_optimizer="adam:eps=0.001:beta2=0.99").run()
    assert same_weights(own, tables)
