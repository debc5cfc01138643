from copy import deepcopy

import numpy as np
import torch

from fedbench import Method, Weights
from fedbench.testing import client_data, on_clients, on_synthetic, same_weights
from fedbench_methods._shared.enlarge import enlarged
from fedbench_methods.personalized.fedsage.method import FedSage, Proposal
from fedbench_methods.personalized.fedsage.neighbour_generator import nearest_error
from helpers import near, random_edges, real_graph

DENSE = {"datasets": "synthetic:nodes=150:features=8:classes=3:density=1:degree=12"}


def begun(estimate, x=None, edges=((0, 2), (0, 3)), **values):
    """A client whose two training nodes expect so many missing neighbours, and one other client."""
    x = x or [[1, 0], [0, 1], [1, 1], [0, 1]]
    clients = [client_data(x, edges, {0: 0, 1: 1}), client_data([[3, 0], [3, 0]], [(0, 1)], {})]
    method = FedSage(steps=0, hide=1, row_length=None, **values)
    first, other = on_clients(method, clients).clients
    first.graph = clients[0].graph
    first.begin()
    torch.nn.init.zeros_(first.generator.counter.weight)
    torch.nn.init.constant_(first.generator.counter.bias, estimate)
    return first, other


def test_without_new_nodes_it_is_fedavg():
    trial = on_synthetic(FedSage(steps=1, row_length=1)).run()
    assert trial.logged("new_nodes") == [0]
    assert same_weights(trial, on_synthetic(Method()).run())


def test_the_losses_by_hand():
    client, _ = begun(0)
    assert client.missing.tolist() == [2, 0]
    output = torch.tensor([2.7, 0.5]), torch.tensor([[1, 0], [0, 0.5]]), torch.tensor([0, 0])
    client.generator, logged = lambda graph: output, {}
    client.log = logged.update
    loss, _ = client.local_loss()
    assert [logged["count_loss"].item(), logged["feature_loss"].item()] == near([0.185, 0.0625])
    assert (loss - logged["helper_loss"]).item() == near(0.2475)


def test_an_estimate_is_rounded_down_and_capped():
    for estimate, count in ((0.9, 0), (2.7, 2), (9, 5)):
        client, _ = begun(estimate)
        assert client.generator(client.reduced)[2].tolist() == [0] * count + [1] * count


def test_a_new_node_reaches_its_parent():
    client, _ = begun(0)
    one = torch.tensor([1]), torch.tensor([0])
    a, b = (
        client.infer(enlarged(client.graph, torch.full((1, 2), value), *one)).logits
        for value in (1.0, -1.0)
    )
    assert a[0].equal(b[0])
    assert not a[1].allclose(b[1])


def test_the_exchanged_gradient_is_autograds_on_pooled_data():
    client, other = begun(2.7, foreign=0.5)
    twin = deepcopy(client)
    client.mender = torch.optim.SGD(client.generator.parameters(), lr=0)
    proposal = client.propose()
    sent = Proposal(proposal.features.detach().clone(), proposal.parents, proposal.counts)
    client.train_together(other.critique(sent), clients=2)

    loss, proposal = twin.local_loss()
    targets = torch.tensor([3.0, 0]).expand(2, 5, 2)
    foreign = nearest_error(proposal.features, targets, proposal.counts) / 10
    ((loss + 0.5 * foreign) / 2).backward()
    ours, pooled = (Weights.gradients_of(each.generator).flatten() for each in (client, twin))
    assert pooled.abs().max() > 1e-3
    assert torch.allclose(ours, pooled, atol=1e-7)


def test_the_second_phase_trains_only_the_feature_head():
    client, _ = begun(2.7)
    client.train_alone()
    before = Weights.of(client.generator)
    client.train_together(torch.zeros_like(client.propose().features), clients=2)
    after = Weights.of(client.generator)
    moved = {name.split(".")[0] for name in before if not before[name].equal(after[name])}
    assert moved == {"painter"}


def test_all_three_phases_mend_the_graph_and_exchange_gradients():
    together, alone = (
        on_synthetic(FedSage(steps=8, generator_lr=0.01, foreign=weight), **DENSE)
        for weight in (1, 0)
    )
    new_nodes = [client.graph.size - len(client.ids) for client in together.clients]
    assert together.logged("new_nodes") == [np.mean(new_nodes)]
    assert max(new_nodes) > 0
    assert together.bytes_up > 1.5 * alone.bytes_up
    assert not any(hasattr(client, "generator") for client in together.clients)
    assert not same_weights(together.run(), on_synthetic(Method(), **DENSE).run())


def test_the_features_unit_changes_only_the_new_nodes_unit():
    x = torch.rand(30, 6, generator=torch.Generator().manual_seed(0))
    edges, labels = random_edges(30, 200).tolist(), {node: node % 2 for node in range(10)}
    usual, tiny = (
        on_clients(FedSage(generator_lr=0.01), [client_data(unit * x, edges, labels)])
        .clients[0]
        .graph.x.to_dense()
        for unit in (1, 2**-10)
    )
    assert len(usual) > 30
    torch.testing.assert_close(tiny * 2**10, usual)


def test_it_generates_nodes_on_cora_under_the_personalized_protocol():
    real_graph("cora")
    method = FedSage(foreign=0, most=1)
    trial = on_synthetic(method, protocol="personalized", datasets="cora", clients=3)
    assert trial.logged("new_nodes")[0] > 50
