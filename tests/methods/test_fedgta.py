import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from fedbench import Weights
from fedbench.testing import client_data, on_clients, on_synthetic, same_weights
from fedbench_methods.personalized.local import Local
from fedbench_methods.standard.fedgta import FedGTA
from helpers import near

PREDICTIONS = tensor([[0.3, 0.7], [0.5, 0.5], [0.2, 0.8]])


def on_path(label_at=0, **values):
    data = client_data(torch.eye(3), [(0, 1), (1, 2)], {label_at: 0})
    return on_clients(FedGTA(**values), [data]).clients[0]


@pytest.mark.parametrize("reverse", [False, True])
def test_a_path_by_hand_however_it_is_numbered(reverse):
    client, order = on_path(2 * reverse, steps=1, orders=2), [2, 1, 0] if reverse else [0, 1, 2]
    spread = client.propagate(PREDICTIONS[order])
    expected = [[1.852062, 0.102062], [0.578282, 0.496633], [0.252062, 0.702062]]
    assert spread[order].numpy() == near(expected, 6)
    assert client.confidence(spread) == near(0.86366, 5)
    variance = 0.474140 - 0.636587**2
    moments = [0.636587, 0.363413, 0.474140, 0.200965, 0, 0, variance, variance]
    assert client.moments(spread).numpy() == near(moments, 6)


def test_five_steps_by_hand():
    client = on_path(moments="raw", orders=1)
    assert client.moments(client.propagate(PREDICTIONS)).numpy() == near([0.677628, 0.322372], 6)


def test_a_threshold_of_one_is_local_training():
    assert same_weights(on_synthetic(FedGTA(threshold=1)).run(), on_synthetic(Local()).run())


def test_without_a_threshold_all_get_the_confidence_weighted_mean():
    trial = on_synthetic(FedGTA(threshold=-2)).run(1)
    models = [Weights.of(client.model) for client in trial.clients]
    expected = Weights.mean(models, [client.summarise().confidence for client in trial.clients])
    assert_close(trial.scored_weights(), [expected] * 3)


def test_only_clients_with_like_labels_mix():
    edges = [(0, 1), (1, 2)]
    clients = [client_data(torch.eye(3), edges, dict.fromkeys(range(3), y)) for y in (0, 1, 0)]
    trial = on_clients(FedGTA(), clients).run(2)
    first, second, third = (weights.flatten() for weights in trial.scored_weights())
    assert torch.equal(first, third)
    assert torch.equal(second, Weights.of(trial.clients[1].model).flatten())
    assert trial.logged("partners") == near([2 / 3] * 2)
