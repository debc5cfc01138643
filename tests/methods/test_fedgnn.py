from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fedbench import Method, SparseMatrix
from fedbench.testing import client_data, on_clients, on_synthetic
from fedbench_methods.personalized.fedgnn import FedGNN, similar_links
from helpers import same_predictions


def client(ids, x, edges=(), y=0):
    return replace(client_data(x, edges, {0: y}), ids=torch.tensor(ids))


def graphs(clients, **values):
    trial = on_clients(FedGNN(**values), clients)
    return [
        (c.graph.x.tolist(), sorted(map(tuple, c.graph.edges.T.tolist()))) for c in trial.clients
    ]


@pytest.mark.parametrize("method", [FedGNN(threshold=1.1), FedGNN(rule="shared")])
def test_without_a_match_it_is_fedavg(method):
    fedavg = on_synthetic(Method()).run()
    assert same_predictions(on_synthetic(method).run(), fedavg)
    assert on_synthetic(FedGNN(threshold=0.3)).logged("added_edges")[0] > 0


@pytest.mark.parametrize("y", [0, 1])
def test_disjoint_clients_borrow_similar_nodes_whatever_their_labels(y):
    a, b, c = [1, 0], [4, 3], [0, 1]
    assert graphs([client([0], [a], y=y), client([1, 2], [b, c])]) == [
        ([a, b], [(0, 1), (1, 0)]),
        ([b, c, a], [(0, 2), (2, 0)]),
    ]


def test_overlapping_clients_borrow_a_shared_nodes_neighbours():
    first = client([1, 2], [[1], [2]], [(0, 1)])
    second = client([2, 3, 4], [[2], [3], [4]], [(0, 1), (1, 2)])
    assert graphs([first, second]) == [
        ([[1], [2], [3]], [(0, 1), (1, 0), (1, 2), (2, 1)]),
        ([[2], [3], [4], [1]], [(0, 1), (0, 3), (1, 0), (1, 2), (2, 1), (3, 0)]),
    ]


@given(st.integers(0, 999), st.integers(1, 6), st.booleans())
def test_matching_agrees_with_a_sort_that_breaks_ties_by_id(seed, most, is_sparse):
    x = np.random.default_rng(seed).integers(2, size=(14, 4)).astype(np.float32)
    lengths = np.maximum(np.linalg.norm(x, axis=1), 1e-9)
    cosines = (x @ x.T / lengths / lengths[:, None]).round(4)
    expected = {
        (v, u)
        for v in range(4)
        for u in sorted(range(4, 14), key=lambda u: (-cosines[v, u], u))[:most]
        if cosines[v, u] > 0.5
    }
    features = SparseMatrix.from_scipy(x) if is_sparse else torch.tensor(x)
    assert (
        set(map(tuple, similar_links(torch.arange(4), features, most, 0.5).T.tolist())) == expected
    )


def test_borrowed_nodes_have_no_labels_and_their_features_are_traffic():
    plain, trial = on_synthetic(Method()), on_synthetic(FedGNN(threshold=0.3))
    for before, after in zip(plain.clients, trial.clients, strict=True):
        assert after.graph.size > before.graph.size
        assert after.labels.nodes.equal(before.labels.nodes)
    assert trial.bytes_up > sum(c.graph.x.values.nbytes for c in plain.clients) > 0
    assert FedGNN.marks == ("shares data", "reconstruction")
