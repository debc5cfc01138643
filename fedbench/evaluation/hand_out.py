"""Cuts a scenario into what each client may see."""

import numpy as np
import torch

from ..data.arrays import Array
from ..data.scenario import Scenario
from ..data.splits import Role
from ..federation.holding import Holding, Labels, TrueNoise
from ..federation.method import Oracle
from ..models.graph import Graph
from .metrics import confusion


def held_nodes(scenario: Scenario, oracles: set[Oracle]) -> list[Array]:
    if Oracle.UNCUT_GRAPH in oracles:
        return [np.arange(scenario.graph.size)]
    return list(scenario.layout.parts)


def hand_out(scenario: Scenario, oracles: set[Oracle]) -> list[Holding]:
    """Fresh copies for every run, so that a method that edits its data harms no other."""
    holdings = []
    for client, nodes in enumerate(held_nodes(scenario, oracles)):
        data = scenario.graph.subgraph(nodes)
        training = np.flatnonzero(scenario.layout.roles[nodes] == Role.TRAIN)
        observed = scenario.observed[nodes[training]]
        labels = Labels(torch.tensor(training), torch.tensor(observed), data.classes)
        true_noise = None
        if Oracle.TRUE_NOISE in oracles:
            noise, uncut = scenario.noise, Oracle.UNCUT_GRAPH in oracles
            matrix = noise.pooled_matrix() if uncut else noise.client_matrix(client)
            if data.given.true_labels is not None:  # real noise has no model, only counts
                counts = confusion(data.true_labels[training], observed, data.classes)
                counts = counts + np.diag(counts.sum(axis=1) == 0)
                matrix = counts / counts.sum(axis=1, keepdims=True)
            true_noise = TrueNoise(scenario.noise_rate(nodes) or 0.0, torch.tensor(matrix).float())
        holdings.append(Holding(Graph.of(data), labels, torch.tensor(data.ids), true_noise))
    return holdings
