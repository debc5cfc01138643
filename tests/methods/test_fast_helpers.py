"""Helpers that trade the plain formula for speed must still equal it."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from fedbench import Graph
from fedbench_methods._shared import contrast, neighbours, walks
from fedbench_methods._shared.embeddings import unit
from fedbench_methods._shared.neighbours import largest
from fedbench_methods.robust.crgnn import consistency
from helpers import graph_of, random_edges


def views(size):
    torch.manual_seed(0)
    return [torch.randn(size, 5, dtype=torch.float64, requires_grad=True) for _ in range(2)]


def assert_same_with_gradients(fast, plain, inputs):
    assert_close(fast, plain)
    assert_close(*(torch.autograd.grad(each.sin().sum(), inputs) for each in (fast, plain)))


def test_kernel_totals_across_blocks(monkeypatch):
    monkeypatch.setattr("fedbench.models.kernels.all_pairs.BLOCK", 8)
    u, v = views(11)
    rows = torch.nn.functional.normalize(torch.cat([u, v]))
    plain = ((rows @ rows.T / 0.5).exp() * (1 - torch.eye(22))).sum(dim=1).view(2, -1)
    fast = contrast.kernel_totals(unit(u), unit(v), 0.5)
    assert_same_with_gradients(fast, plain, (u, v))


def test_crgnns_consistency():
    u, v = views(9)
    p1, p2 = (torch.nn.functional.normalize(each.detach().softmax(dim=1)) for each in (u, v))
    alike = p1 @ p2.T * (p1 @ p2.T > 0.8)
    plain = (u @ v.T - alike).square().mean()
    assert_same_with_gradients(consistency(u, v, p1, p2, 0.8), plain, (u, v))


@given(st.integers(1, 8), st.integers(1, 9), st.integers(-1, 2), st.integers(0, 99))
def test_largest_is_the_head_of_a_stable_sort(width, count, above, seed):
    scores = torch.randint(4, (5, width), generator=torch.Generator().manual_seed(seed)).float()
    best = scores.argsort(dim=1, descending=True, stable=True)[:, :count].tolist()
    expected = [(i, j) for i, row in enumerate(best) for j in sorted(row) if scores[i, j] > above]
    assert (
        list(zip(*(each.tolist() for each in largest(scores, count, above)), strict=True))
        == expected
    )


def test_large_clients_contrast_a_sample():
    rng = np.random.default_rng(0)
    assert contrast.contrasted(512, rng).tolist() == list(range(512))
    assert len(contrast.contrasted(513, rng).unique()) == 256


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
