import pytest
import torch

from fedbench import InputError, Method, Weights
from fedbench.planning.grid import Grid
from fedbench.testing import on_synthetic, same_weights
from fedbench_methods.personalized.fedper import FedPer
from fedbench_methods.personalized.local import Local
from helpers import real_graph, server_with

HEADED = {"backbone": "gcn:head=true"}


@pytest.mark.parametrize(("private", "twin"), [(0, Method()), (3, Local())])
def test_its_extremes_are_fedavg_and_local(private, twin):
    reference = on_synthetic(twin, **HEADED).run()
    assert same_weights(on_synthetic(FedPer(private=private), **HEADED).run(), reference)
    assert not same_weights(on_synthetic(FedPer(), **HEADED).run(), reference)


@pytest.mark.parametrize(("averaging", "mean"), [("equal", 2), ("size", 2.5)])
def test_bases_are_averaged_by_the_protocols_weights(averaging, mean):
    server = server_with(FedPer(), [1, 3], averaging=averaging)
    bases = [Weights(base=torch.tensor(value)) for value in (1.0, 3.0)]
    server.aggregate(dict(zip(server.peers, bases, strict=True)))
    assert server.weights["base"] == mean


def test_a_download_leaves_the_head_alone():
    trial = on_synthetic(FedPer(), **HEADED).run(2)
    client = trial.clients[0]
    before = Weights.of(client.model)
    client.receive(trial.server.weights)
    changed = {
        name for name, now in Weights.of(client.model).items() if not now.equal(before[name])
    }
    assert before.keys() - changed == {"head.weight", "head.bias"}


def test_on_cora_the_heads_903_parameters_are_in_no_message():
    real_graph("cora")
    trial = on_synthetic(FedPer(), datasets="cora", protocol="personalized").run(1)
    assert trial.bytes_up == trial.bytes_down == 3 * 4 * 200_064


def test_more_private_layers_than_there_are_is_refused_before_training():
    with pytest.raises(InputError, match=r"layers\.0, layers\.1\. Keep fewer"):
        Grid.parse(methods="fedper:private=3", datasets="cora")
