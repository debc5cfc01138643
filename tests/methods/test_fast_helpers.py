"""Helpers that trade the plain formula for speed must still equal it."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from fedbench import Graph
from fedbench_methods._shared import neighbours, walks
from fedbench_methods._shared.embeddings import unit
from fedbench_methods._shared.neighbours import largest
from fedbench_methods.robust.crgnn import neighbour_contrast
from fedbench_methods.robust.fedrgl import view_contrast
from helpers import graph_of, random_edges


def views(size):
    torch.manual_seed(0)
    return [torch.randn(size, 5, dtype=torch.float64, requires_grad=True) for _ in range(2)]


def assert_same_with_gradients(fast, plain, inputs):
    assert_close(fast, plain)
    assert_close(
        *(torch.autograd.grad(each.sin(), inputs, retain_graph=True) for each in (fast, plain))
    )


def test_fedrgls_contrast():
    u, v = views(11)
    rows = torch.nn.functional.normalize(torch.cat([u, v]))
    totals = ((rows @ rows.T / 0.5).exp() * (1 - torch.eye(22))).sum(dim=1).view(2, -1)
    plain = (totals.log() - (rows[:11] * rows[11:]).sum(dim=1) / 0.5).mean()
    assert_same_with_gradients(view_contrast(unit(torch.cat([u, v]))), plain, (u, v))


def test_crgnns_contrast():
    """Three anchors, of which the first has a neighbour outside the sample."""
    u, v = views(4)
    rows, linked = unit(torch.stack([u, v], dim=1).flatten(0, 1)), {0: [1, 3], 1: [0], 2: []}
    kernel, terms = (rows @ rows.T / 0.5).exp(), []
    for row in range(6):
        positives = [row ^ 1, *(2 * node + view for node in linked[row // 2] for view in (0, 1))]
        terms.append((kernel[row, :6].sum() - kernel[row, row]) / kernel[row, positives].mean())
    fast = neighbour_contrast(torch.tensor([[1, 3, 0], [0, 0, 1]]), rows, 0.5, 3)
    assert_same_with_gradients(fast, torch.stack(terms).log().mean(), (u, v))


@given(st.integers(1, 8), st.integers(1, 9), st.integers(-1, 2), st.integers(0, 99))
def test_largest_is_the_head_of_a_stable_sort(width, count, above, seed):
    scores = torch.randint(4, (5, width), generator=torch.Generator().manual_seed(seed)).float()
    best = scores.argsort(dim=1, descending=True, stable=True)[:, :count].tolist()
    expected = [(i, j) for i, row in enumerate(best) for j in sorted(row) if scores[i, j] > above]
    assert (
        list(zip(*(each.tolist() for each in largest(scores, count, above)), strict=True))
        == expected
    )


def test_among_many_targets_each_block_sees_a_part(monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK", 2)
    monkeypatch.setattr(neighbours, "MOST_TARGETS", 3)
    rows, nodes = torch.arange(1.0, 11)[:, None], torch.arange(10)
    assert neighbours.nearest(rows, nodes[:4], nodes[4:], 1)[1].tolist() == [8, 8, 9, 9]


def test_shared_walks_estimate_the_chances_of_return(monkeypatch):
    graph = Graph.of(graph_of(random_edges(600, 1500), 600))
    exact = walks.return_chances(graph, 3)
    monkeypatch.setattr(walks, "BLOCK", 100)

    assert 0 < (walks.return_chances(graph, 3, 200) - exact).abs().mean() < 0.05 * exact.mean()
