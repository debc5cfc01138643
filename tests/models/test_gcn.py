import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from torch.testing import assert_close

from fedbench import Graph, ModelFactory, SparseMatrix, Weights, dropout
from fedbench.models.backbones.gcn import GCN
from helpers import graph_of, random_edges
from plain_pyg import PlainGCN


@pytest.mark.parametrize("sparse_features", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_outputs_and_gradients_are_gcnconvs(sparse_features, weighted):
    torch.manual_seed(0)
    edges = Graph.of(graph_of(random_edges(40, 60), 45)).edges  # five nodes are isolated
    x = torch.randn(45, 12) * (torch.rand(45, 12) < 0.15)  # some rows are zero
    weights = [None, None]
    if weighted:
        edges = edges[:, torch.randperm(edges.shape[1])[:90]]  # directed and unsorted too
        weights = [each.clone().requires_grad_() for each in [torch.rand(90)] * 2]
    ours = GCN(dropout=0).build(12, 3)
    (Weights.of(ours).unflatten(torch.randn(12 * 64 + 64 + 64 * 3 + 3)) / 3).load_into(ours)
    theirs = PlainGCN(12, 3, dropout=0).copy_from(ours)

    features = SparseMatrix.from_scipy(sparse.csr_array(x.numpy())) if sparse_features else x
    outputs = ours(Graph(features, edges, weights[0])).logits, theirs(x, edges, weights[1])
    assert_close(*outputs)
    direction = torch.randn(45, 3)
    for output in outputs:
        (output * direction).sum().backward()
    for layer, conv in zip(ours.layers, (theirs.first, theirs.second), strict=True):
        assert_close(layer.weight.grad, conv.lin.weight.grad.T)
        assert_close(layer.bias.grad, conv.bias.grad)
    if weighted:
        assert_close(weights[0].grad, weights[1].grad)


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 12), st.integers(0, 99))
def test_a_sparse_matrix_acts_like_its_dense_form(height, width, entries, seed):
    torch.manual_seed(seed)
    rows, columns = torch.randint(height, (entries,)), torch.randint(width, (entries,))
    values = torch.randn(entries, dtype=torch.float64, requires_grad=True)
    other = torch.randn(width, 3, dtype=torch.float64, requires_grad=True)
    matrix = SparseMatrix.from_entries(rows, columns, values, (height, width))
    dense = torch.zeros(height, width).double().index_put((rows, columns), values, accumulate=True)
    assert_close(matrix.T.to_dense(), dense.T)
    assert_close((matrix * other[:, 0]).to_dense(), dense * other[:, 0])
    assert_close(torch.tensor(matrix.to_scipy().toarray()), dense)
    gradients = [
        torch.autograd.grad((each @ other).square().sum(), (values, other))
        for each in (matrix, dense)
    ]
    assert_close(*gradients)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 60), st.integers(0, 99))
def test_dots_are_entries_of_the_dense_product(height, width, entries, seed):
    torch.manual_seed(seed)
    rows, columns = torch.randint(height, (entries,)).sort()[0], torch.randint(width, (entries,))
    a, b = (torch.randn(n, 3, dtype=torch.float64, requires_grad=True) for n in (height, width))
    matrix = SparseMatrix.from_entries(rows, columns, torch.ones(entries), (height, width))
    dots = matrix.dots(a, b), (a @ b.T)[rows, columns]
    assert_close(*dots)
    assert_close(*(torch.autograd.grad(each.square().sum(), (a, b)) for each in dots))


def test_views_equal_separate_passes_and_hidden_precedes_dropout():
    graph = Graph.of(graph_of(random_edges(20, 30), 20))
    views = [graph, graph.with_edges(graph.edges[:, :5]), graph.with_features(graph.x * 2)]
    model = GCN().build(4, 2).train()
    for view, out in zip(views, model.views(views), strict=True):
        assert torch.equal(out.hidden, model(view).hidden)
        assert torch.equal(out.hidden, out.pre_activation.relu())


@pytest.mark.parametrize("rate", [0.5, 0.2])
def test_dropout_is_unbiased_at_every_bit(rate):
    torch.manual_seed(0)
    kept = dropout(torch.ones(4000, 64), rate, training=True)
    assert kept.unique().tolist() == [0, 1 / (1 - rate)]
    assert_close(kept.mean(dim=0), torch.ones(64), atol=0.07, rtol=0)
    assert dropout(torch.ones(3, 7), rate, training=True).shape == (3, 7)
    assert dropout(torch.ones(3, 7), rate, training=False).all()


def test_a_backbones_weights_depend_only_on_seed_and_turn():
    first, second = (ModelFactory(GCN(), 4, 2, seed=0) for _ in range(2))
    a = Weights.of(first()).flatten()
    torch.rand(5)
    assert torch.equal(a, Weights.of(second()).flatten())
    assert not torch.equal(a, Weights.of(second()).flatten())
