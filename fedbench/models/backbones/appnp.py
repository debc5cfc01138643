from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ...plugins.params import param
from ..graph import Graph
from ..graph_batch import GraphBatch, propagation
from ..model import Ability, Backbone, Model, Output
from .mlp import Linear, MLPModel


class APPNP(Backbone):
    """An MLP whose logits are then spread over the graph by personalised PageRank.

    With H the MLP's output, each step sets Z = (1 - restart) S Z + restart H, from Z = H.
    """

    citation = (
        "Gasteiger, Bojchevski and Günnemann. Predict then Propagate: Graph Neural Networks meet "
        "Personalized PageRank. ICLR 2019."
    )
    departures = (
        "There is no dropout on the inputs or the edges, as in the other backbones.",
        "Its hidden layer is the MLP's, and so has not seen the graph.",
        "A mini-batch samples only `layers` hops, which cuts the propagation short in training.",
    )
    abilities = frozenset({Ability.EDGE_WEIGHTS, Ability.OPERATOR})

    steps: int = param(10, minimum=1, doc="steps of propagation (K)")
    restart: float = param(0.1, minimum=0, maximum=1, doc="the teleport probability (alpha)")

    def build(self, features: int, outputs: int) -> Model:
        return APPNPModel(self, features, outputs)


class APPNPModel(MLPModel):
    def __init__(self, backbone: APPNP, features: int, outputs: int) -> None:
        super().__init__(backbone, features, outputs, Linear)
        self.steps, self.restart = backbone.steps, backbone.restart

    def forward(self, graph: Graph) -> Output:
        out = super().forward(graph)
        return replace(out, logits=self._spread(out.logits, graph.propagation))

    def forward_batch(self, weights: Mapping[str, Tensor], batch: GraphBatch) -> Output:
        # So many hops reach nearly every node, so all are computed.
        whole = batch.with_all_nodes
        out = super().forward_batch(weights, whole)
        logits = self._spread(out.logits, whole.hops(propagation, 1)[0])
        return replace(out, logits=batch.wanted_nodes(logits))

    def _spread(self, logits: Tensor, hop: Any) -> Tensor:
        spread, restarts = logits, self.restart * logits
        for _ in range(self.steps):
            spread = torch.add(restarts, hop @ spread, alpha=1 - self.restart)
        return spread
