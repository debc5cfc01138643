import pytest
from torch import tensor

from fedbench import Method, Weights
from fedbench.testing import on_synthetic
from fedbench_methods._shared.small_losses import easiest
from fedbench_methods.robust.coteaching import CoTeaching
from helpers import NO_DROPOUT, client_with, flag_lift, holds, near


def test_each_network_learns_from_the_others_choice():
    client = client_with(CoTeaching(ranking="all"), [0, 0, 1, 1])
    a, b = tensor([0.1, 0.2, 2.0, 0.9]), tensor([0.3, 1.5, 0.4, 0.2])
    assert client.exchange(a, b, 0.5).numpy() == near([0.5, 0.9])


@pytest.mark.parametrize(("elapsed", "share"), [(0, 0), (5, 0.1), (15, 0.3), (299, 0.3)])
def test_the_ramp_reads_the_global_clock(elapsed, share):
    client = client_with(CoTeaching(forget=0.3), [0])
    client.clock.round, client.clock.step = divmod(elapsed, 3)
    assert client.drop_share() == near(share)


@pytest.mark.parametrize("twin", ["first", "second"])
def test_without_forgetting_each_twin_follows_fedavg_from_its_own_start(twin):
    trial, fedavg = (on_synthetic(m, **NO_DROPOUT) for m in (CoTeaching(forget=0), Method()))
    assert holds(trial.server.weights, fedavg.server.weights, f"{twin}.") == (twin == "first")
    fedavg.server.weights = Weights.of(getattr(trial.clients[0].model, twin))
    assert holds(trial.run().server.weights, fedavg.run().server.weights, f"{twin}.", 1e-5)


def test_the_other_two_rates():
    oracle = on_synthetic(CoTeaching(rate="oracle"), noise="pair:1:clients=0.3")
    assert sorted(client.forget for client in oracle.clients) == [0, 0, 1]
    estimated = on_synthetic(CoTeaching(rate="estimated"), noise="uniform:0.4", rounds=20).run(5)
    assert estimated.logged("drop_share")[:2] == [0, 0]
    assert 0.1 < estimated.logged("drop_share")[-1] <= 0.5


def test_dropped_labels_are_mostly_wrong_ones():
    assert flag_lift(CoTeaching(ramp=0.3), rounds=15) > 1.5


@pytest.mark.parametrize(("ranking", "kept"), [("class", [0, 3, 4, 5]), ("all", [0, 2, 3])])
def test_only_a_ranking_over_all_nodes_drops_a_rare_class_whole(ranking, kept):
    labels = client_with(CoTeaching(), [0, 1, 0, 0, 1, 2, 0], classes=3).labels
    losses = tensor([0.2, 5, 0.3, 0.1, 4, 9, 0.4])
    assert easiest(losses, 0.5, labels, ranking).nonzero().flatten().tolist() == kept
