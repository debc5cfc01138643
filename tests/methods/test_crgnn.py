import pytest
import torch
from torch import tensor

from fedbench import Client
from fedbench.testing import client_data, on_synthetic
from fedbench_methods.robust import crgnn
from fedbench_methods.robust.crgnn import CRGNN, consistency, neighbour_contrast
from helpers import NO_DROPOUT, near, same_predictions


def links(edges, size):
    return client_data(torch.eye(size), edges, {}).graph.edges


@pytest.mark.parametrize(
    ("u", "edges", "expected"),
    [
        ([[1.0, 0]] * 3, [(0, 1)], 1.6094),
        (torch.eye(2), [], 0.2395),
        (torch.eye(2), [(0, 1)], 1.0986),
    ],
)
def test_the_contrast_by_hand(u, edges, expected):
    u = torch.as_tensor(u)
    rows = u.repeat_interleave(2, dim=0)
    assert neighbour_contrast(links(edges, len(u)), rows, 0.5, len(u)).item() == near(expected)


def test_an_anchor_keeps_its_neighbours_outside_the_sample():
    edges = links([(0, 1), (1, 2), (4, 5), (3, 4)], 6)
    nodes, among = crgnn.neighbourhood(edges, tensor([4, 3, 0]), 6)
    assert nodes.tolist() == [4, 3, 0, 1, 5]
    assert sorted(nodes[among].T.tolist()) == [[1, 0], [3, 4], [4, 3], [5, 4]]


def test_consistency_counts_only_clearly_alike_predictions():
    p1, p2 = tensor([[1.0, 0]]), tensor([[1.0, 0], [0.6, 0.4], [0.5, 0.5]])
    assert consistency(torch.zeros(1, 2), torch.eye(3, 2), p1, p2, 0.8).item() == near(
        (1 + 9 / 13) / 3
    )


def test_without_views_and_terms_it_is_fedavg_on_its_model():
    class Plain(CRGNN):
        client = Client

    neutral = CRGNN(contrast=0, consistency=0, drop_edges=0, drop_features=0)
    trials = [on_synthetic(m, weight_decay=0, **NO_DROPOUT).run(3) for m in (neutral, Plain())]
    assert same_predictions(*trials, tolerance=1e-3)


@pytest.mark.parametrize("sample", [4096, 30])
def test_views_disagree_on_some_labels_and_the_contrast_is_learnt(sample):
    trial = on_synthetic(CRGNN(sample=sample), rounds=10).run()
    assert 0 < min(trial.logged("share_agreed")) < 1
    assert trial.logged("contrast")[-1] < trial.logged("contrast")[0] - 0.1
