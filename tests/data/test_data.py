import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fedbench import GraphData, InputError
from helpers import graph_of


def dense(x):
    return x.toarray() if sparse.issparse(x) else x


def test_direction_repeats_and_loops_are_lost():
    messy = graph_of([(1, 0), (0, 1), (0, 1), (2, 2), (2, 1)], 3)
    assert messy.adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert messy.digest == graph_of([(0, 1), (1, 2)], 3).digest
    assert messy.digest != graph_of([(0, 1), (0, 2)], 3).digest


@pytest.mark.parametrize("size", [3, 20])
def test_the_hash_ignores_how_features_were_stored(size):
    x, labels = np.eye(size), np.arange(size) % 2
    hashes = {GraphData.from_edges(form, [], labels).digest for form in (x, sparse.coo_matrix(x))}
    assert len(hashes) == 1


@pytest.mark.parametrize("padding", [0, 30])
def test_scaling_keeps_zero_rows_and_constant_columns_finite(padding):
    x = np.pad([[1.0, 3, 0], [0, 0, 0], [2, 0, 0]], ((0, 0), (0, padding)))
    graph = GraphData.from_edges(x, [], [0, 1, 0])
    assert dense(graph.scaled("rows").features)[:, :2].tolist() == [[0.25, 0.75], [0, 0], [1, 0]]
    standard = dense(graph.scaled("standard").features)
    assert standard[:, 0] == pytest.approx([0, -(1.5**0.5), 1.5**0.5])
    assert not standard[:, 2:].any()


def balanced(x):
    return GraphData.from_edges(x, [], np.arange(len(x)) % 2).scaled("balanced").features


def test_balancing_standardises_filled_columns_and_keeps_the_others_zeros():
    x = np.pad([[36.0, 0, 1, 5], [38, 0, 0, 5], [36, 0, 0, 5], [38, 700, 0, 5]], ((0, 0), (0, 20)))
    scaled = balanced(x)
    assert (sparse.issparse(scaled), scaled.dtype, scaled.nnz) == (True, np.float32, 6)
    unit = 4 / 1.5**0.5  # the rows' mean squared length was 6 / 4
    expected = np.array([[-1, 0, 1], [1, 0, 0], [-1, 0, 0], [1, 1, 0]])
    assert scaled.toarray()[:, :3] == pytest.approx(unit * expected)
    assert not dense(balanced(np.zeros((4, 3)))).any()


@given(st.sampled_from([0.05, 0.9]), st.lists(st.integers(-20, 20), min_size=6, max_size=6))
def test_balanced_features_do_not_depend_on_their_units(density, powers):
    x = sparse.random_array((40, 6), density=density, rng=0).toarray()
    scaled = dense(balanced(x * 10.0 ** np.array(powers)))
    assert scaled == pytest.approx(dense(balanced(x)), abs=1e-4)
    assert (scaled**2).sum(axis=1).mean() == pytest.approx(16)


def test_the_largest_component_keeps_its_ids():
    assert graph_of([(0, 1), (2, 4), (4, 5)], 6).largest_component().ids.tolist() == [2, 4, 5]


@pytest.mark.parametrize(
    ("features", "edges", "labels", "message"),
    [
        ([[1], [np.nan]], [], [0, 1], "NaN"),
        ([[1]], [], [0, 1], "rows of features"),
        ([[1], [1]], [(0, 2)], [0, 1], "node numbers"),
        ([[1], [1]], [[0, 1, 0], [1, 0, 1]], [0, 1], "rows of two"),
        ([[1], [1]], [], [0, 0], "two classes"),
    ],
)
def test_a_malformed_graph_is_refused(features, edges, labels, message):
    with pytest.raises(InputError, match=message):
        GraphData.from_edges(features, edges, labels)
