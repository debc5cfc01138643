import math

import torch
from torch import tensor

from fedbench.testing import on_synthetic, same_weights
from fedbench_methods._shared.embeddings import Prototype, collected, pooled
from fedbench_methods.personalized.local import Local
from fedbench_methods.standard.fedproto import FedProto
from helpers import (
    client_with,
    near,
    output,
)


def test_prototypes_are_pooled_by_count_over_their_holders():
    uploads = [{0: Prototype(tensor([1.0, 0]), 1)}, {0: Prototype(tensor([0.0, 1]), 3)}, {}]
    assert pooled(collected(uploads)[0]).tolist() == [0.25, 0.75]


def test_a_node_whose_class_has_no_prototype_adds_nothing():
    client = client_with(FedProto(pull=2), [0, 1])
    client.receive_prototypes({0: tensor([1.0, 3])})
    loss = client.loss(output(torch.zeros(2, 2), hidden=[[0, 0], [9, 9]]))
    assert loss.item() == near(math.log(2) + 2 * (1 + 9) / 4)


def test_without_the_pull_it_is_local():
    assert same_weights(on_synthetic(FedProto(pull=0)).run(), on_synthetic(Local()).run())


def test_only_prototypes_travel_and_they_draw_embeddings_together():
    pulled, free = (on_synthetic(FedProto(pull=pull)).run() for pull in (1, 0))
    assert pulled.logged("prototype_distance")[-1] < free.logged("prototype_distance")[-1]
    assert 0 < pulled.bytes_up <= 6 * 3 * 3 * (64 + 2) * 4
