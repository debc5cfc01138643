import torch

from fedbench import Method
from fedbench.testing import on_synthetic, same_weights
from fedbench_methods.standard.fggp import FGGP, alignment, coarsest_clusters
from helpers import near, same_predictions


def test_finch_by_hand():
    points = torch.tensor([[1.0, 0], [0, 1], [1, 0.2], [0.2, 1]])
    assert coarsest_clusters(points).numpy() == near([[1, 0.1], [0.1, 1]])
    assert coarsest_clusters(points[:2]).numpy() == near([[0.5, 0.5]])
    assert coarsest_clusters(points[:1]).tolist() == [[1, 0]]


def test_the_contrast_by_hand():
    """ln(1 + exp(-2))"""
    assert alignment(torch.eye(2), 3 * torch.eye(2)).item() == near(0.1269)


def test_without_the_view_it_trains_as_fedavg_and_without_votes_it_predicts_so():
    methods = Method(), FGGP(neighbours=0), FGGP(neighbours=0, votes=0)
    plain, voting, neutral = (on_synthetic(each).run() for each in methods)
    assert same_weights(plain, voting)
    assert same_predictions(plain, neutral)
    assert not torch.allclose(*(each.predictions()[0].softmax(dim=1) for each in (plain, voting)))


def test_on_a_large_client_every_added_edge_has_an_end_among_the_drawn_nodes():
    for client in on_synthetic(FGGP(sample=1)).run().clients:
        own, seen = ({*map(tuple, g.edges.T.tolist())} for g in (client.graph, client.view))
        (drawn,) = set.intersection(*map(set, seen - own))
        assert {source for source, target in seen if target == drawn} == {
            *range(client.graph.size)
        } - {drawn}
