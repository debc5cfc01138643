import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture
from torch import tensor
from torch.testing import assert_close

from fedbench import Client, Server
from fedbench.testing import client_data, on_clients, on_synthetic
from fedbench_methods.robust.hyperion import method as hyperion
from fedbench_methods.robust.hyperion.method import Hyperion, nearest_prototypes, prototype_contrast
from fedbench_methods.robust.hyperion.mixtures import expectation_maximisation, k_means
from fedbench_methods.robust.hyperion.prototype_sets import (
    consensus,
    majority_scores,
    outliers,
    transport_cost,
)
from helpers import NO_DROPOUT, client_with, near, output, same_predictions, server_with


def test_the_loss_by_hand():
    prototypes = tensor([[[1, 0], [0.6, 0.8]], [[-1, 0], [0, -1]]])
    own, other = nearest_prototypes(torch.ones(1, 2), tensor([0]), prototypes)
    assert [own.item(), other.item(), prototype_contrast(prototypes).item()] == near(
        [0.2, 5, 0.5118]
    )
    client = client_with(Hyperion(far=0.9), [0])
    client.model.prototypes.data = prototypes
    assert client.terms(output([[0, 1]], [[1, 1]]), output([[0, 0]])).item() == near(1.1275)


def test_votes_by_hand():
    ballot, quiet = tensor([7.0, 7, 7, 6, 7, 7, 6, 7, 2, 5]), torch.full((10,), 7.0)
    for ballots, flagged in (([ballot] * 9, [8]), ([ballot] + [quiet] * 8, [8]), ([quiet] * 9, [])):
        assert outliers(torch.stack(ballots)).nonzero().flatten().tolist() == flagged
    five_against_four = torch.stack([ballot] * 5 + [ballot.flip(0)] * 4)
    assert outliers(five_against_four).nonzero().flatten().tolist() == [8]


def test_transport_by_hand():
    costs = tensor([[0, 0.1], [0.1, 0]])
    assert transport_cost(tensor([1.0, 0]), tensor([0.0, 1]), costs).item() == near(0.0142)


@pytest.mark.parametrize(("count", "width"), [(10, 32), (60, 3)])
def test_the_batched_mixture_is_scikit_learns(count, width):
    rng = np.random.default_rng(0)
    points = tensor(rng.normal(size=(1, count, width)) + (np.arange(count) % 2)[:, None])
    start = k_means(points, 2, rng)
    groups = [points[0, start[0, :, c] == 1].numpy() for c in range(2)]
    theirs = GaussianMixture(
        2,
        weights_init=[len(group) / count for group in groups],
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=[
            np.linalg.inv(np.cov(g.T, bias=True) + 1e-6 * np.eye(width)) for g in groups
        ],
        random_state=0,
    ).fit(points[0])
    ours = expectation_maximisation(points, start)
    assert ours.posteriors[0].numpy() == pytest.approx(theirs.predict_proba(points[0]), abs=0.05)
    assert ours.likelihood.item() == pytest.approx(theirs.score(points[0]), abs=2e-3)


def test_unusual_prototypes_are_flagged_and_pooled_ones_are_the_clusters():
    torch.manual_seed(0)
    centres = 5 * torch.randn(3, 4, 32)
    prototypes = centres + 0.01 * torch.randn(10, 3, 4, 32)
    assert torch.cdist(consensus(prototypes).float(), centres).amin(dim=1).max() < 0.1
    prototypes[[2, 7]] += 1
    assert outliers(majority_scores(prototypes)).nonzero().flatten().tolist() == [2, 7]


def test_a_flagged_client_stays_out_of_the_average_and_is_pruned_nine_times(monkeypatch):
    monkeypatch.setattr(hyperion, "majority_scores", lambda _: tensor([[0.0, 2, 2]] * 9))
    clients = [
        client_data(torch.eye(100)[:, n : n + 4], [], dict.fromkeys(range(100), 0))
        for n in range(3)
    ]
    trial = on_clients(Hyperion(refine=False), clients, local_steps=1).run()
    assert [int(client.kept.sum()) for client in trial.clients] == [60, 100, 100]
    assert len(trial.logged("flagged_nodes")) == 9
    trusted = [client.model.classifier[0].bias.detach() for client in trial.clients[1:]]
    assert_close(trial.server.weights["classifier.0.bias"], sum(trusted) / 2)
    assert_close(trial.server.weights["prototypes"].norm(dim=2), torch.ones(2, 4))


def test_refinement_moves_towards_trusted_clients_and_away_from_flagged_ones():
    torch.manual_seed(0)
    start, client = torch.randn(3, 4).double(), 3 * torch.randn(1, 3, 4).double()
    server, costs = server_with(Hyperion(), [1]), hyperion.coordinate_costs(start)
    nearer, further = (server.refined(start, client, tensor([flag])) for flag in (False, True))
    totals = [transport_cost(client, rows, costs).sum() for rows in (nearer, start, further)]
    assert totals[0] < totals[1] < totals[2]


def test_without_its_parts_it_is_fedavg_on_its_model():
    class Plain(Hyperion):
        client, server = Client, Server

    neutral = Hyperion(drop=0, far=0, near=0, contrast=0, supervised=1, detect=False)
    assert same_predictions(
        *(on_synthetic(m, **NO_DROPOUT).run(3) for m in (neutral, Plain())), 1e-4
    )
