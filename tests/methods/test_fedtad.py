import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from fedbench import Method, Weights
from fedbench.testing import client_data, on_clients, on_synthetic, same_weights
from fedbench_methods.standard.fedtad import FedTAD, return_chances, sameness
from helpers import NO_DROPOUT, near, server_with


def test_reliability_by_hand():
    data = client_data([[1, 0], [1, 0], [0, 1]], [(0, 1), (1, 2)], {0: 0, 1: 0, 2: 1})
    chances = [[1 / 2, 5 / 12], [1 / 3, 4 / 9], [1 / 2, 5 / 12]]
    assert return_chances(data.graph, 2).numpy() == near(chances, 6)
    reliability = on_clients(FedTAD(walk=2), [data]).clients[0].reliability()
    assert reliability.numpy() == near([1.744618, 0.628891], 6)


def test_diversity_by_hand():
    assert sameness(tensor([[0.0], [2**0.5]]), tensor([[0.0], [1]])).item() == near(0.367879, 6)


def test_trust_is_shared_among_clients_within_a_class():
    server = server_with(FedTAD(), [1, 3])
    assert server.trust(server.peers).tolist() == [[0.25, 0], [0.75, 0]]


def test_without_iterations_it_is_fedavg():
    assert same_weights(on_synthetic(FedTAD(iterations=0)).run(), on_synthetic(Method()).run())


@pytest.mark.parametrize("distance", ["absolute", "kl"])
def test_distillation_moves_the_global_model_but_no_teacher(distance):
    trial = on_synthetic(FedTAD(distance=distance))
    generator = Weights.of(trial.server.generator).flatten()
    assert not same_weights(trial.run(1), on_synthetic(Method()).run(1), tolerance=1e-3)
    assert not torch.equal(generator, Weights.of(trial.server.generator).flatten())
    for client, teacher in zip(trial.clients, trial.server.teachers.values(), strict=True):
        assert_close(Weights.of(teacher), Weights.of(client.model), atol=0, rtol=0)


def test_a_lone_teacher_has_nothing_to_teach():
    trial = on_synthetic(FedTAD(iterations=1, student_steps=1), clients=1, **NO_DROPOUT).run(1)
    assert trial.logged("distillation") == [0]


def test_unlike_neighbours_give_no_negative_reliability():
    hub = client_data([[9], [-9], [-9], [-9]], [(0, 1), (0, 2), (0, 3)], {0: 0})
    assert on_clients(FedTAD(), [hub]).clients[0].reliability().tolist() == [0, 0]
