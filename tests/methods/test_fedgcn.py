import pytest
import torch
from torch.testing import assert_close

from fedbench import Client, Graph, Method, Offer, relay_sums
from fedbench.testing import on_synthetic, same_weights, toy
from fedbench.testing.federations import SMALL_GRAPH, small_job, trial_of
from fedbench_methods.standard.fedgcn import FedGCN


class Relaying(Client):
    def offer(self):
        ids, rows = [([7, 9, 9], [1.0, 2, 4]), ([7], [10.0])][self.id]
        return Offer(torch.tensor(ids), torch.tensor(rows)[:, None], torch.tensor([9, 8, 7]))

    def take(self, sums):
        self.sums = sums.flatten().tolist()


def test_a_relay_sums_what_the_others_offer_and_is_counted():
    trial = toy(type("M", (Method,), {"client": Relaying})())
    relay_sums(trial.server.peers, Relaying.offer, Relaying.take)
    assert [client.sums for client in trial.clients] == [[0, 0, 10], [6, 0, 1]]
    assert (trial.bytes_up, trial.bytes_down) == (4 * (8 + 4) + 6 * 8, 6 * 4)


@pytest.mark.parametrize("graph", [SMALL_GRAPH, "synthetic:nodes=200:density=1"])
@pytest.mark.parametrize(
    ("hops", "backbone", "layer"),
    [(2, "gcn", "logits"), (2, "sgc", "logits"), (1, "selfgcn", "hidden")],
)
def test_its_forward_pass_is_that_of_the_uncut_graph(graph, hops, backbone, layer):
    job = small_job(FedGCN(hops=hops), datasets=graph, partition="random", backbone=backbone)
    for client in trial_of(job).run(2).clients:
        uncut = getattr(client.infer(Graph.of(job.scenario.graph)), layer)[client.ids]
        assert_close(getattr(client.infer(), layer)[: len(client.ids)], uncut, atol=1e-4, rtol=1e-4)
    assert "cut edges" in job.row.marks


def test_without_hops_it_is_fedavg_and_may_not_read_cut_edges():
    trial = on_synthetic(FedGCN(hops=0)).run()
    assert same_weights(trial, on_synthetic(Method()).run())
    with pytest.raises(PermissionError):
        _ = trial.clients[0].cut_edges
