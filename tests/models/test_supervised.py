"""The step without autograd must be the general one, bit for bit."""

from dataclasses import replace

import pytest
import torch

from fedbench import Client, Method, Weights
from fedbench.models.kernels.supervised import Field
from fedbench.testing import on_synthetic, same_weights
from fedbench.testing.federations import SMALL_GRAPH

SPARSE_GRAPH = "synthetic:nodes=900:features=100:classes=5:density=0.04:degree=3"


@pytest.fixture
def shortcuts(monkeypatch):
    taken, differentiate = [], Field.differentiate
    monkeypatch.setattr(
        Field, "differentiate", lambda *given: taken.append(1) or differentiate(*given)
    )
    return taken


def both_ways(client=Client, **options):
    class General(client):
        def loss(self, out):
            return super().loss(out)

    methods = (type("Either", (Method,), {"client": each})() for each in (client, General))
    return [on_synthetic(method, **options).run() for method in methods]


@pytest.mark.parametrize(
    "backbone",
    ["gcn", "gcn:layers=3:dropout=0.2", "gcn:hidden=5:dropout=0", "selfgcn", "selfgcn:layers=3"],
)
@pytest.mark.parametrize("graph", [SMALL_GRAPH, SPARSE_GRAPH, "synthetic:nodes=300:density=1"])
def test_it_gives_autograds_weights_and_loss(shortcuts, graph, backbone):
    direct, general = both_ways(datasets=graph, backbone=backbone)
    assert len(shortcuts) == 3 * 6 * 3
    assert same_weights(direct, general)
    assert direct.logged("loss") == general.logged("loss")


def resampled_labels(client):
    labels, twice_each = client.labels, torch.arange(len(client.labels)) // 2
    client.labels = replace(labels, nodes=labels.nodes[twice_each], y=labels.y[twice_each])


def soft_labels(client):
    client.labels = replace(client.labels, y=torch.eye(5)[client.labels.y] * 0.5 + 0.1)


def other_graph(client):
    client.graph = client.graph.with_edges(client.graph.edges[:, ::2])


def own_loss(client):
    client.loss = lambda out: out.logits.square().mean()


def a_layer_outside_the_optimizer(client):
    client.optimizer = client.make_optimizer(client.model.layers[0].parameters())


CHANGES = {
    "resampled labels": resampled_labels,
    "soft labels": soft_labels,
    "another graph": other_graph,
    "its own loss": own_loss,
    "a layer outside the optimiser": a_layer_outside_the_optimizer,
    "edited labels": lambda client: client.labels.y.copy_(client.labels.y.flip(0)),
    "edited nodes": lambda client: client.labels.nodes.copy_(torch.arange(len(client.labels))),
    "edited features": lambda client: client.graph.x.values[::2].zero_(),
    "a frozen layer": lambda client: client.model.layers[0].requires_grad_(False),
    "a gradient hook": lambda client: client.model.layers[0].bias.register_hook(torch.neg),
    "a model hook": lambda client: client.model.register_forward_hook(
        lambda model, graph, out: replace(out, logits=2 * out.logits)
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_it_follows_what_a_method_changes_between_rounds(change):
    class Changing(Client):
        def receive(self, weights):
            super().receive(weights)
            if self.clock.round == 2:
                CHANGES[change](self)

    direct, general = both_ways(Changing, datasets=SPARSE_GRAPH)
    assert same_weights(direct, general)
    gradients = (Weights.gradients_of(each.clients[0].model) for each in (direct, general))
    assert torch.equal(*map(Weights.flatten, gradients))
    assert not same_weights(direct, on_synthetic(Method(), datasets=SPARSE_GRAPH).run())
