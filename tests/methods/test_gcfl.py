import math

import pytest
import torch

from fedbench import Method, Weights
from fedbench.running.execute import execute
from fedbench.testing import on_synthetic, same_weights
from fedbench.testing.federations import small_job
from fedbench_methods._shared.embeddings import cosines
from fedbench_methods.personalized.gcfl import GCFL, minimum_cut, warping_distance
from helpers import near, real_graph, server_with

UPDATES = torch.tensor([[1, 0.1], [1, -0.1], [-1, 0.1], [-1, -0.1]])
ABSOLUTE = {"settled": 0.05, "moving": 0.1}
NORMS = [[1.0, 2, 3], [1.0, 1, 2], [5.0, 5, 6], [5.0, 6, 6]]


def server_in_round(number, method):
    server = server_with(method, [1] * 4)
    server.clock.round = number - 1
    server.clusters[0].weights = Weights(v=torch.zeros(2))
    return server


def members(clusters):
    return [[peer.id for peer in cluster.members] for cluster in clusters]


def test_without_a_split_it_is_fedavg():
    fedavg = on_synthetic(Method()).run()
    assert same_weights(on_synthetic(GCFL(settled=0, warmup=1)).run(), fedavg, 1e-5)
    assert not same_weights(on_synthetic(GCFL(settled=99, moving=0, warmup=1)).run(), fedavg, 1e-2)


@pytest.mark.parametrize(
    ("number", "clusters", "models"),
    [(20, [[0, 1, 2, 3]], [[0, 0]]), (21, [[0, 1], [2, 3]], [[1, 0], [-1, 0]])],
)
def test_opposite_updates_split_after_the_warm_up(number, clusters, models):
    server = server_in_round(number, GCFL(**ABSOLUTE))
    server.aggregate({peer: Weights(v=UPDATES[peer.id]) for peer in server.peers})
    assert members(server.clusters) == clusters
    assert torch.stack([cluster.weights["v"] for cluster in server.clusters]).numpy() == near(
        models
    )
    assert server.download(server.peers[3]) is server.clusters[-1].weights


@pytest.mark.parametrize(("moving", "clusters"), [(1.0049, 2), (1.005, 1)])
def test_some_member_must_still_move(moving, clusters):
    server = server_in_round(21, GCFL(settled=0.05, moving=moving))
    server.aggregate({peer: Weights(v=UPDATES[peer.id]) for peer in server.peers})
    assert len(server.clusters) == clusters


def test_the_cut_values():
    assert minimum_cut(1 + cosines(UPDATES, UPDATES))[0] == near(0.039604, 6)
    # A minimum cut prefers one client, at 7, to the two groups, at 9.
    groups = torch.eye(2).repeat_interleave(3, dim=0)
    value, sides = minimum_cut(1 + cosines(groups, groups))
    assert (value, sorted(map(len, sides))) == (7, [1, 5])


def test_warping_distances():
    assert warping_distance([1, 1, 2], [1, 2, 2]) == 0
    assert warping_distance([1, 2, 3], [2, 3, 5]) == math.sqrt(5)


def test_plus_cuts_by_gradient_norms_and_then_forgets_them():
    server = server_in_round(21, GCFL(plus=True, history=3, **ABSOLUTE))
    server.updates = dict(zip(server.peers, UPDATES[[0, 2, 1, 3]], strict=True))
    server.norms.update(zip(server.peers, ([9.0, *norms] for norms in NORMS), strict=True))
    assert minimum_cut(server.norm_affinity(server.peers))[0] == near(3.487224, 5)
    (whole,) = server.clusters
    assert members(server.divided(whole)) == [[0, 1], [2, 3]]
    assert server.divided(whole) == [whole]


def test_relative_thresholds_fire_and_the_clusters_are_recorded():
    trial = on_synthetic(GCFL(relative=0.6, warmup=1, plus=True, history=2), rounds=12).run()
    assert trial.server.limits == pytest.approx(
        (0.6 * trial.logged("mean_update")[0], 1.2 * trial.logged("mean_update")[0])
    )
    trial = on_synthetic(GCFL(settled=99, moving=0, warmup=2, plus=True, history=4)).run()
    assert trial.logged("clusters") == [1, 1, 1, 2, 2, 2]
    (mixing,) = map(torch.tensor, trial.logged("mixing"))
    assert mixing.sum(dim=1).numpy() == near([1, 1, 1])
    assert (mixing == 0).sum() == 4


def test_on_cora_under_the_personalized_protocol_it_splits_and_beats_fedavg():
    real_graph("cora")
    options = {"protocol": "personalized", "datasets": "cora", "clients": 10, "rounds": 60}
    gcfl, fedavg = (execute(small_job(method, 100, **options)) for method in (GCFL(), Method()))
    assert gcfl.diagnostics["clusters"]["value"][-1] > 2
    assert gcfl.row.val_score > fedavg.row.val_score + 5
