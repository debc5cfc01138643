import pytest
import torch
from torch import tensor

from fedbench import Method, Weights
from fedbench.testing import client_data, on_clients, on_synthetic, same_weights
from fedbench_methods._shared.losses import entropy
from fedbench_methods.robust.fedned import FedNed, negative_distillation, too_uncertain
from helpers import TWO_BAD_CLIENTS, bad_clients, logs, near


def test_only_the_uncertain_model_is_rejected():
    entropies = entropy(tensor([[0.9, 0.1]] * 3 + [[0.5, 0.5]]))
    assert (entropies / entropies.mean()).numpy() == near([0.7794] * 3 + [1.6618])
    assert too_uncertain(entropies, 1.2).tolist() == [False, False, False, True]


def test_negative_distillation_by_hand():
    teacher = logs([[[0.7, 0.2, 0.1]]])
    assert negative_distillation(torch.zeros(1, 3), teacher, 1).item() == near(0.2220)
    assert negative_distillation(logs([[0.0870, 0.3043, 0.6087]]), teacher, 1).item() == near(0)


def test_unlearning_changes_the_global_weights_and_lowers_its_loss():
    trial = on_synthetic(FedNed(steps=1)).run(3)
    server, teacher = trial.server, trial.clients[0].model.eval()

    def loss():
        server.weights.load_into(server.model)
        logits = server.model.eval()(server.public).logits
        return negative_distillation(logits, teacher(server.public).logits[None], 2)

    before = loss()
    server.unlearn([Weights.of(teacher)])
    assert loss() < before


def test_with_an_unreachable_bar_it_is_fedavg():
    assert same_weights(on_synthetic(FedNed(bar=1e9)).run(), on_synthetic(Method()).run())


def test_the_public_graph_follows_the_pooled_features():
    clients = [client_data(tensor([[1.0, 0], [1, 1]]) * n, [], {0: 0}) for n in (1, 3)]
    binary = on_clients(FedNed(), clients[:1]).server.public.x
    assert (binary.unique().tolist(), binary[:, 0].all()) == ([0, 1], True)
    x = on_clients(FedNed(), clients).server.public.x
    assert [*x.mean(dim=0), *x.std(dim=0)] == pytest.approx([2, 1, 1, 1.5**0.5], abs=0.3)


@pytest.mark.parametrize(("confidence", "models"), [(0, 2), (1, 1)])
def test_a_marked_client_sends_a_pseudo_model_if_it_has_one(confidence, models):
    trial = on_synthetic(FedNed(bar=1e9, confidence=confidence, lasting=True)).run(1)
    trial.server.marked.add(trial.server.peers[0])
    before, size = trial.bytes_up, trial.server.weights.flatten().nbytes
    assert trial.run(1).bytes_up - before == (2 + models) * size
    assert trial.logged("negative_distillation")


def test_it_marks_noisy_clients_and_no_other():
    trial = on_synthetic(FedNed(bar=1.1), rounds=10, local_steps=5, **TWO_BAD_CLIENTS).run()
    assert set() < trial.flagged_clients <= bad_clients()


def test_without_a_candidate_the_model_stays():
    trial = on_synthetic(FedNed(confidence=1, lasting=True)).run(1)
    trial.server.marked, before = set(trial.server.peers), trial.server.weights.flatten()
    assert torch.equal(trial.run(1).server.weights.flatten(), before)


def test_equal_entropies_reject_nobody():
    assert not any(
        too_uncertain(torch.full((n,), h), 1).any() for n in range(21) for h in (0.3, 0.7, 1.1)
    )


@pytest.mark.parametrize(("lasting", "marked"), [(False, [1, 2]), (True, [0, 1, 2])])
def test_a_mark_is_lifted_once_the_client_is_certain_and_an_absent_one_stays(lasting, marked):
    server = on_synthetic(FedNed(confidence=0, lasting=lasting)).server
    server.clock.round = 1
    certain, uncertain, absent = server.peers
    entropies = iter([0.1, 1.0])
    server.marked, server.uncertainty = {certain, absent}, lambda weights: next(entropies)
    server.round([certain, uncertain])
    assert sorted(peer.id for peer in server.marked) == marked
