import torch

from fedbench.running.execute import execute
from fedbench.testing import on_synthetic, same_weights
from fedbench.testing.federations import small_job
from fedbench_methods.robust.fedelc import FedELC
from fedbench_methods.robust.fednoro import FedNoRo
from helpers import TWO_BAD_CLIENTS, logs, near


def test_the_triplet_by_hand():
    """KL is 0.2231, the entropy ln 2, and the cross-entropy 0.2231."""
    loss = FedELC().triplet(logs([[0.5, 0.5]]), logs([[0.8, 0.2]]), torch.tensor([0]))
    assert loss.item() == near((0.22314 + 0.2 * 0.69315) / 2 + 0.5 * 0.22314)


def test_its_warm_up_is_fednoros():
    assert same_weights(*(on_synthetic(cls(warmup=1)).run() for cls in (FedELC, FedNoRo)))


def test_it_corrects_wrong_labels():
    row = execute(small_job("fedelc", rounds=40, **TWO_BAD_CLIENTS)).row
    assert row.node_flag_precision > 80
    assert row.node_flag_recall > 5
