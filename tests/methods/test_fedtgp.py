import torch
from torch import tensor

from fedbench.testing import on_synthetic, same_weights
from fedbench_methods.personalized.local import Local
from fedbench_methods.standard.fedtgp import FedTGP, margin, margin_loss
from helpers import near


def test_the_margin_and_its_loss_by_hand():
    assert margin(tensor([[0.0], [1], [4]])) == 3
    assert margin(tensor([[0.0], [500]])) == 100
    assert margin_loss(tensor([[0.0]]), tensor([0]), tensor([[1.0], [3]]), 2).item() == near(0.6931)


def test_trained_prototypes_lie_nearest_to_their_own_classes():
    trial = on_synthetic(FedTGP(), rounds=12).run()
    trained = torch.stack(list(trial.server.prototypes.values()))
    sent = trial.clients[0].prototypes()
    assert [int((trained - each.mean).norm(dim=1).argmin()) for each in sent.values()] == list(sent)


def test_without_a_pull_it_is_local():
    assert same_weights(
        on_synthetic(FedTGP(pull=0, optimizer="none")).run(), on_synthetic(Local()).run()
    )
