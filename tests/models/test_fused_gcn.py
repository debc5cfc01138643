import pytest
import torch
from torch.testing import assert_close

from fedbench import Graph, Weights
from fedbench.models.gcn import GCN
from helpers import graph_of, random_edges


def directed_graph(size=60):
    graph = Graph.of(graph_of(random_edges(size, 3 * size), size))
    return graph.with_edges(graph.edges[:, ::3])


@pytest.mark.parametrize("layers", [2, 3])
@pytest.mark.parametrize("rate", [0, 0.3, 0.5])
@pytest.mark.parametrize("parts", ["logits", "hidden", "logits hidden pre_activation"])
def test_it_gives_autograds_outputs_and_gradients(layers, rate, parts):
    torch.manual_seed(0)
    graph, model = directed_graph(), GCN(layers=layers, dropout=rate, hidden=8).build(4, 3)
    # Features that need a gradient take the way through autograd.
    slow, found = graph.with_features(graph.x.clone().requires_grad_()), []
    for view in (graph, slow):
        torch.manual_seed(1)
        out = model(view)
        assert ("Fused" in out.logits.grad_fn.name()) == (view is graph)
        model.zero_grad()
        sum(getattr(out, part).sin().sum() for part in parts.split()).backward()
        found.append((vars(out), Weights.gradients_of(model)))
    assert_close(*found)


class Counting(torch.Tensor):
    products = 0

    def __matmul__(self, other):
        Counting.products += 1
        return self.as_subclass(torch.Tensor) @ other


def test_an_evaluations_first_product_is_reused_only_while_nothing_has_changed():
    plain, model = directed_graph(200), GCN().build(4, 2).eval()
    graph = plain.with_features(plain.x.as_subclass(Counting))

    def products_after(change):
        with torch.no_grad():
            model(graph)
            change()
        before = Counting.products
        assert torch.equal(model(graph).logits, model(plain.with_features(plain.x.clone())).logits)
        return Counting.products - before

    assert products_after(lambda: None) == 0
    assert products_after(lambda: model.layers[0].weight.data[0].add_(1)) == 1
    assert products_after(lambda: graph.x.mul_(2)) == 1
