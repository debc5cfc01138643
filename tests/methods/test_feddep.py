from torch import tensor

from fedbench import Method
from fedbench.testing import on_synthetic
from fedbench_methods.personalized.feddep import FedDEP, nearest_error
from helpers import client_with, near, same_predictions


def test_a_generated_row_is_compared_with_the_nearest_lost_prototype():
    generated, real = tensor([[[0.0, 0], [3, 3]]]), tensor([[0.0, 0], [1, 1], [3, 5]])
    assert nearest_error(generated, real, tensor([[False, True, True]])).tolist() == [[1, 2]]


def test_the_generators_loss_by_hand():
    """0.5 for the count, 1 for the one row that is needed, and 9 for the foreign prototype."""
    client = client_with(FedDEP(most=2, steps=0), [0, 1])
    client.prototypes = tensor([[1.0]])
    loss = client.generator_loss(
        tensor([2.0]), tensor([[[0.0], [7]]]), tensor([[1.0]]), [tensor([[3.0]])]
    )
    assert loss.item() == near(10.5)


def test_it_generates_neighbours_and_without_them_is_fedavg():
    plain, neutral, usual = (on_synthetic(m).run() for m in (Method(), FedDEP(most=0), FedDEP()))
    assert same_predictions(plain, neutral)
    assert usual.logged("new_neighbours")[0] > 20
    assert not same_predictions(plain, usual, 1e-2)
