import numpy as np
import pytest

from fedbench.graphs.splits import Role, Split
from fedbench.testing.federations import small_job


@pytest.mark.parametrize(("size", "counts"), [(9, [1, 3, 5]), (4, [0, 1, 3]), (15, [3, 6, 6])])
def test_training_and_validation_round_down(size, counts):
    roles = Split(0.2, 0.4, 0.4).roles(*np.zeros((2, size), int), np.random.default_rng(0))
    assert [(roles == role).sum() for role in (Role.TRAIN, Role.VAL, Role.TEST)] == counts


def test_each_class_of_each_client_is_split():
    scenario = small_job("fedavg").scenario
    for nodes in scenario.layout.parts:
        labels, roles = scenario.graph.labels[nodes], scenario.layout.roles[nodes]
        trained = np.bincount(labels[roles == Role.TRAIN], minlength=3)
        assert trained.tolist() == (np.bincount(labels, minlength=3) // 5).tolist()


@pytest.mark.parametrize(
    ("val_noise", "hit"), [("same", {Role.TRAIN, Role.VAL}), ("none", {Role.TRAIN})]
)
def test_which_labels_noise_reaches(val_noise, hit):
    scenario = small_job("fedavg", noise="pair:1", val_noise=val_noise).scenario
    wrong = scenario.observed != scenario.graph.labels
    assert (wrong == np.isin(scenario.layout.roles, list(hit))).all()
    assert scenario.noise_rate() == 1


def test_noise_moves_neither_partition_nor_split():
    clean, noisy, other = (
        small_job("fedavg", seed, noise=noise).scenario.layout.digest
        for seed, noise in ((0, "none"), (0, "pair:0.3"), (1, "none"))
    )
    assert clean == noisy != other
