"""Ditto, APFL, FedBN and FedStar, whose clients keep a part of their model."""

import pytest
import torch

from fedbench import Method
from fedbench.testing import client_data, on_clients, on_synthetic, same_weights, toy
from fedbench_methods.personalized.apfl import APFL
from fedbench_methods.personalized.ditto import Ditto
from fedbench_methods.personalized.fedbn import FedBN
from fedbench_methods.personalized.fedstar import FedStar, structure_of
from fedbench_methods.personalized.local import Local
from helpers import NO_DROPOUT, near, same_predictions


def test_ditto_by_hand():
    """Client 0 goes from 1 to 0.9, and then by -0.1 (0.9 + 2 (0.9 - 1))."""
    trial = toy(Ditto(pull=2)).run(1)
    assert [client.model.private.v.item() for client in trial.clients] == near([0.83, 1.64])
    assert {k: v.item() for k, v in trial.server.weights.items()} == {"shared.v": near(1.4925)}


def test_apfl_by_hand():
    """At client 0's second step, w is 0.9, v is 0.95, and their mixture 0.925."""
    model = toy(APFL(share=0.5)).run(1).clients[0].model
    found = model.shared.v.item(), model.private.v.item(), model.share.item()
    assert found == near([0.81, 0.95 - 0.05 * 0.925, 0.5 - 0.1 * 0.05 * 0.925])


@pytest.mark.parametrize(
    ("method", "plain"),
    [
        (Ditto(pull=0), Local()),
        (APFL(share=1, adaptive=False), Local()),
        (APFL(share=0, adaptive=False), Method()),
    ],
)
def test_neutral_settings(method, plain):
    trials = [on_synthetic(each, **NO_DROPOUT).run() for each in (method, plain)]
    assert same_predictions(*trials, tolerance=1e-4)


def test_fedbn_is_fedavg_but_for_its_batch_norm():
    shared, private, plain = (
        on_synthetic(each, backbone="gin").run(1)
        for each in (FedBN(private=False), FedBN(), Method())
    )
    assert same_weights(shared, plain)
    kept = plain.server.weights.keys() - private.server.weights.keys()
    assert kept == {
        f"layers.{n}.norm.{k}"
        for n in (0, 1)
        for k in ("weight", "bias", "running_mean", "running_var")
    }
    assert plain.bytes_up - private.bytes_up == 3 * 8 * 64 * 4


def test_fedbn_gives_another_backbone_a_batch_norm():
    first, second, _ = on_synthetic(FedBN()).run(2).scored_weights()
    assert {k.partition(".")[0] for k in first if not torch.equal(first[k], second[k])} == {"norm"}


def test_the_structure_of_a_triangle_and_a_lone_node():
    found = structure_of(client_data(torch.eye(4), [(0, 1), (1, 2), (0, 2)], {}).graph)
    assert found[[0, 3], :4].numpy() == near([[0, 0.5, 0.25, 0.375], [0, 0, 0, 0]])
    assert found[:, 16:].argmax(dim=1).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(("task", "gin"), [("graph", False), ("node", False), ("node", True)])
def test_fedstar_shares_the_structure_channel_and_else_is_local(task, gin):
    assert on_synthetic(FedStar(gin=gin), task=task).run(1).bytes_up == 3 * 4 * (33 + 2 * 65) * 64
    alone = type("Alone", (FedStar,), {"server": Local.server})(gin=gin)
    assert same_weights(
        *(on_synthetic(m, task=task).run(3) for m in (FedStar(sharing=False, gin=gin), alone))
    )


def test_fedstar_tells_a_triangle_from_a_square_by_structure_alone():
    """Features and degrees are all alike, so only the chances of return differ."""
    edges, y = [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (5, 6), (3, 6)], [0] * 3 + [1] * 4
    data = client_data(torch.ones(7, 1), edges, dict(enumerate(y)))
    (client,) = on_clients(FedStar(), [data]).run(20).clients
    assert client.infer().logits.argmax(dim=1).tolist() == y
