import pytest
import torch
from torch import tensor

from fedbench import Method
from fedbench.testing import client_data, on_synthetic
from fedbench_methods.personalized.adafgl import (
    AdaFGL,
    Topology,
    homophily_confidence,
    signed_messages,
)
from helpers import near, same_predictions


def test_the_topology_by_hand():
    graph, beliefs = (
        client_data(torch.eye(3), [(0, 1)], {}).graph,
        tensor([[1.0, 0], [0, 1], [1, 0]]),
    )
    assert (Topology(graph, beliefs, 0.5) @ tensor([[2.0], [4], [8]])).numpy() == near(
        [[4], [3.5], [6.5]]
    )


@pytest.mark.parametrize(("y", "expected"), [([0, 1, 0, 1], 1), ([0, 1, 1, 0], 0)])
def test_the_confidence_is_how_well_labels_spread(y, expected):
    data = client_data(torch.eye(4), [(0, 2), (1, 3)], dict(enumerate(y)))
    assert homophily_confidence(data.graph, data.labels, torch.arange(4)) == expected


def test_signed_messages_by_hand():
    """Likeness is 1 or 0, and 0.5 on average."""
    assert signed_messages(40 * torch.eye(2)).numpy() == near([[50, -10], [-10, 50]], 3)


def test_the_second_stage_sends_nothing_and_without_it_this_is_fedavg():
    plain = on_synthetic(Method()).run()
    assert same_predictions(on_synthetic(AdaFGL(together=1)).run(), plain)
    assert on_synthetic(AdaFGL()).run().bytes_up == plain.bytes_up / 2
