from copy import deepcopy

import pytest
import torch
from torch.nn.functional import cross_entropy

from fedbench import Weights
from fedbench.testing import on_synthetic, toy
from fedbench.testing.federations import small_job
from fedbench_methods.standard.fedavg import FedAvg
from helpers import client_scalars, real_graph, scalar
from plain_pyg import PlainFedAvg, PlainGCN


def loss_of(model, client):
    return cross_entropy(model(client.graph).logits[client.labels.nodes], client.labels.y)


def test_the_toy_problem_shows_client_drift():
    trial = toy(FedAvg()).run(1)
    assert client_scalars(trial) == pytest.approx([0.81, 1.72])
    assert scalar(trial.server.weights) == pytest.approx(1.4925)
    assert scalar(trial.run(1).server.weights) == pytest.approx(1.82863125)
    assert scalar(trial.run(100).server.weights) == pytest.approx(2.551181)


def test_one_client_is_ordinary_training_bit_for_bit():
    trial = on_synthetic(FedAvg(), protocol="robust", clients=1, rounds=4, backbone="gcn:dropout=0")
    model = deepcopy(trial.clients[0].model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4, fused=True)
    for _ in range(4 * 3):
        optimizer.zero_grad()
        loss_of(model, trial.clients[0]).backward()
        optimizer.step()
    assert torch.equal(trial.run().server.weights.flatten(), Weights.of(model).flatten())


def test_one_sgd_step_is_a_step_on_the_pooled_loss():
    options = {"optimizer": "sgd", "lr": 0.5, "weight_decay": 0, "local_steps": 1}
    trial = on_synthetic(FedAvg(), backbone="selfgcn:dropout=0", schedule="constant", **options)
    model, labelled = deepcopy(trial.clients[0].model), sum(len(c.labels) for c in trial.clients)
    sum(len(c.labels) / labelled * loss_of(model, c) for c in trial.clients).backward()
    expected = Weights.of(model) - 0.5 * Weights.gradients_of(model)
    torch.testing.assert_close(trial.run(1).server.weights, expected)


def test_a_lone_participant_has_all_the_weight():
    trial = toy(FedAvg(), participation=0.5).run(1)
    assert round(scalar(trial.server.weights), 6) in (0.81, 1.72)


def test_it_follows_the_plain_pyg_loop():
    options = {"protocol": "robust", "backbone": "gcn:dropout=0", "noise": "pair:0.2"}
    trial = on_synthetic(FedAvg(), **options)
    start = PlainGCN(64, 3, dropout=0).copy_from(trial.clients[0].model)
    plain = PlainFedAvg(small_job("fedavg", **options).scenario, start)
    for _ in range(3):
        plain.round()
    ours = trial.run(3).server.weights["layers.0.weight"]
    torch.testing.assert_close(ours, plain.model.first.lin.weight.T, atol=1e-4, rtol=0)


def test_on_cora_a_model_is_368924_bytes_each_way():
    real_graph("cora")
    trial = on_synthetic(FedAvg(), protocol="robust", datasets="cora", clients=10).run(2)
    assert trial.bytes_up == trial.bytes_down == 2 * 10 * 368_924
