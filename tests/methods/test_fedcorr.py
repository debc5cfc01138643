import math
from functools import wraps

import pytest
import torch
from torch import tensor

from fedbench import Method
from fedbench.testing import on_synthetic, same_weights, toy
from fedbench_methods.robust import fedcorr
from fedbench_methods.robust.fedcorr import FedCorr, intrinsic_dimensions
from helpers import (
    TWO_BAD_CLIENTS,
    bad_clients,
    client_with,
    logs,
    near,
    output,
    scalar,
)


@pytest.mark.parametrize("scale", [1, 0.001])
def test_lid_by_hand_with_a_repeated_point(scale):
    points = scale * tensor([[0.0], [1], [2], [4], [1]])
    assert intrinsic_dimensions(points, 3)[0].item() == near(1.4427)
    assert intrinsic_dimensions(points, 20)[0].item() == near(1.4427)
    assert len(intrinsic_dimensions(torch.ones(5, 2), 3)) == 0


def test_only_confident_high_loss_nodes_are_relabelled():
    client = client_with(FedCorr(), [0] * 10, classes=3)
    client.losses = tensor([5.3, 5.2, 5.1, 5, 0.1, 0.2, 0.1, 0.2, 0.1, 0.2])
    sure, unsure = [0.04, 0.92, 0.04], [0.06, 0.88, 0.06]
    client.infer = lambda: output(logs([sure, unsure] + [sure] * 8))
    assert client.correct(True) == 0.4
    assert client.y.tolist() == [1] + [0] * 9
    assert not client.labels.y.any()


def test_with_one_client_and_no_mixup_it_is_fedavg():
    assert same_weights(
        *(on_synthetic(m, clients=1).run() for m in (FedCorr(mixup=False), Method()))
    )


def test_in_a_sweep_each_upload_replaces_the_global_model():
    weight = scalar(toy(FedCorr(mixup=False)).run(1).server.weights)
    assert round(weight, 6) in (round(3 - 0.64 * (3 - 0.81), 6), round(0.81 * 1.72, 6))


def test_the_pull_grows_with_the_noise_level_and_ends_with_the_sweeps():
    client = client_with(FedCorr(), [0])
    client.noise_level, client.received["layers.1.bias"][0] = 0.4, 2
    assert client.loss(output([[0, 0]])).item() == near(math.log(2) + 5 * 0.4 * 4)
    client.clock.round = 5
    assert client.loss(output([[0, 0]])).item() == near(math.log(2))


@pytest.mark.parametrize(("confidence", "edits"), [(0.5, True), (1, False)])
def test_flagged_clients_sit_out_and_are_relabelled(monkeypatch, confidence, edits):
    bad = bad_clients()
    monkeypatch.setattr(fedcorr.CorrClient, "examine", examined(bad, fedcorr.CorrClient.examine))
    method = FedCorr(confidence=confidence, sweeps=0.2)
    trial = on_synthetic(method, rounds=15, **TWO_BAD_CLIENTS).run()
    assert trial.flagged_clients == bad
    assert set(trial.logged("clean_clients")) == {4}
    assert {c.id for c in trial.clients if (c.y != c.labels.y).any()} == (bad if edits else set())


def examined(bad, examine):
    """Gives the noisy clients the higher LID that the method expects of them."""

    @wraps(examine)
    def examine_with_offset(client, neighbours):
        return examine(client, neighbours) + 10 * (client.id in bad)

    return examine_with_offset


def test_predictions_that_differ_by_rounding_count_once():
    points = tensor([[0.0], [1e-7], [0.1], [0.2], [0.4]])
    assert intrinsic_dimensions(points, 3)[0].item() == near(1.4427)


@pytest.mark.parametrize(("other_level", "trains"), [(0, False), (0.5, True)])
def test_a_noisy_client_fine_tunes_only_if_nobody_is_clean(other_level, trains):
    server = toy(FedCorr()).server
    server.clock.round, server.noise_levels = (
        30,
        dict(zip(server.peers, (0.5, other_level), strict=True)),
    )
    server.round(server.peers[:1])
    assert (scalar(server.weights) != 1) == trains
