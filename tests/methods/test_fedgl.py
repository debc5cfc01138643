from torch import tensor

from fedbench import Method
from fedbench.testing import on_synthetic, same_weights
from fedbench_methods.standard.fedgl import FedGL, fused, pseudo_graph
from helpers import client_with


def test_holders_are_averaged_by_their_weights():
    rows = [tensor([[1.0], [2]]), tensor([[6.0]])]
    assert fused([tensor([0, 1]), tensor([1])], rows, [0.75, 0.25]).flatten().tolist() == [1, 3]


def test_the_pseudo_graph_by_hand():
    edges, weights = pseudo_graph(tensor([[1.0], [2], [6], [-1]]), 2)
    assert (edges[0, :2].tolist(), weights[:2].tolist()) == ([1, 2], [0.25, 0.75])
    assert weights[edges[1] == 3].tolist() == [0, 0]


def test_a_pseudo_label_never_replaces_a_given_one():
    client = client_with(FedGL(), [0, 0], size=4)
    client.receive_labels(tensor([1, 1, -1, 1]))
    assert (client.guessed.tolist(), client.guesses.tolist()) == ([3], [1])


def test_each_part_acts_and_without_both_it_is_fedavg():
    plain, neutral, labels, graph = (
        on_synthetic(m).run()
        for m in (Method(), FedGL(pseudo=0), FedGL(), FedGL(pseudo=0, graph=1))
    )
    assert same_weights(plain, neutral)
    assert not same_weights(plain, labels, 1e-3)
    assert not same_weights(plain, graph, 1e-3)
