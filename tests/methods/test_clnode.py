import numpy as np
import pytest
import torch
from torch import tensor
from torch.nn.functional import one_hot

from fedbench import Method, Weights
from fedbench.running.execute import execute
from fedbench.testing import client_data, on_synthetic, same_weights
from fedbench.testing.federations import small_job
from fedbench_methods.robust.clnode import CLNode, global_difficulty, local_difficulty
from helpers import NO_DROPOUT, client_with, near, output


@pytest.mark.parametrize(
    ("pacing", "share"), [("geometric", 0.5), ("linear", 0.625), ("root", 0.7289)]
)
def test_pacing_by_hand(pacing, share):
    assert CLNode(start=0.25, pacing=pacing).share_at(0.5) == near(share)


def test_difficulties_by_hand():
    data = client_data(torch.eye(4), [(0, 1), (0, 2), (0, 3)], dict(enumerate([0, 0, 0, 1])), 3)
    members = one_hot(data.labels.y, 3).float()
    assert local_difficulty(data.graph, members).numpy() == near([0.5623, 0, 0, 0.6931])
    embeddings = tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]])
    assert global_difficulty(embeddings, members, data.labels).numpy() == near([1, 1, 2.4907, 1])


def test_with_all_nodes_at_once_stage_two_is_fedavg_from_fresh_weights():
    trial = on_synthetic(CLNode(start=1), rounds=10, schedule="constant", **NO_DROPOUT).run()
    fedavg = on_synthetic(Method(), rounds=8, schedule="constant", **NO_DROPOUT)
    fedavg.server.weights = Weights.of(fedavg.server.new_model())
    assert same_weights(trial, fedavg.run())


def test_the_curriculum_grows_and_only_its_rounds_are_selected():
    record = execute(small_job(CLNode(scoring=0.8, pace=1), rounds=10, local_steps=1))
    assert record.diagnostics["share_used"] == {"round": [9, 10], "value": [0.5, 0.5**0.5]}
    assert record.row.round > 8 > np.argmax(record.curves["val_accuracy"])


def test_the_hardest_node_is_left_out_first():
    client, logits = client_with(CLNode(), [0, 0]), torch.zeros(2, 2, requires_grad=True)
    client.difficulty, client.clock.round = tensor([2.0, 1]), 20
    client.loss(output(logits)).backward()
    assert logits.grad.any(dim=1).tolist() == [False, True]
