import torch

from fedbench import Method, Weights
from fedbench.testing import client_data, on_clients, on_synthetic
from fedbench_methods.robust.fedrgl import FedRGL, view_contrast
from helpers import client_with, flag_lift, logs, near, output, same_predictions


def test_the_filter_by_hand():
    client = client_with(FedRGL(), [0, 0, 0, 0, 1], edges=[(0, 1), (1, 2), (3, 4), (0, 5)], size=6)
    logits = logs([[p, 1 - p] for p in (0.9, 0.8, 0.4, 0.7, 0.1, 0.5)])
    own, spread = client.scores(logits[:5])
    assert own.numpy() == near([0.1054, 0.2231, 0.9163, 0.3567, 0.1054])
    assert spread.numpy() == near([0.4609, 0.3800, 0.4767, 0.6929, 0.6929])
    client.clock.round, client.infer = 10, lambda: output(logits)
    client.train()
    assert client.clean.tolist() == [True, True, False, False, True]


def test_the_terms_by_hand():
    rows = logs([[[0.6, 0.4], [0.6, 0.4]], [[0.9, 0.1], [0.7, 0.3]], [[0.8, 0.2], [0.8, 0.2]]])
    terms = client_with(FedRGL(), [0]).suspect_terms(
        torch.stack(list(rows))
    )  # the second node is not sure enough
    assert [term.item() for term in terms] == near([0.1643, 0.0874])
    assert view_contrast(torch.eye(2).repeat(2, 1)).item() == near(0.2395)


def test_clients_count_by_inverse_entropy_whatever_their_size():
    trial = on_clients(
        FedRGL(), [client_data(torch.ones(n, 2), [], {0: 0, n - 1: 0}) for n in (3, 9)]
    )
    for client, p in zip(trial.clients, (0.9, 0.5), strict=True):
        rows = [[0.3, 0.7]] + [[p, 1 - p]] * (client.graph.size - 2) + [[0.3, 0.7]]
        client.infer = lambda rows=rows: output(logs(rows))
    server = trial.server
    server.clock.round = 10
    server.aggregate({peer: Weights(w=torch.eye(2)[peer.id]) for peer in server.peers})
    assert server.weights["w"].numpy() == near([0.6807, 0.3193])


def test_the_pull_has_length_mu_except_at_no_distance():
    client = client_with(FedRGL(), [0])
    for shift, length in ((0, 0), (1e-4, 1.5)):
        client.received["network.layers.0.bias"] += shift
        client.pull(1.5).backward()
        assert Weights.gradients_of(client.model).flatten().norm().item() == near(length)


def test_a_warmup_without_the_pull_is_fedavg():
    methods = FedRGL(warmup=1, optimizer=None), Method()
    assert same_predictions(*(on_synthetic(m).run() for m in methods))


def test_suspects_are_mostly_wrong_labels():
    assert flag_lift(FedRGL(warmup=0.7), rounds=15) > 1.5
