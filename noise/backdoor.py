from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from fedbench import Attack, Graph, Labels, SparseMatrix, Updates, floor_share, param


class Backdoor(Attack):
    """Teaches the model to give one class to whatever carries a trigger in its features.

    The trigger sets some columns, which the seed picks, to one value. Attackers put it on some of
    their training nodes, and give those the target's label. Its success is the share of honest test
    nodes of other classes that are taken for the target, when all test nodes carry it.
    """

    citation = (
        "Xu, Xue and Picek. Explainability-based Backdoor Attacks Against Graph Neural Networks. "
        "WiseML 2021."
    )
    departures = ("The columns are random ones, as in that paper's baseline.",)

    label: int = param(0, minimum=0, doc="the number of the target class")
    poisoned: float = param(
        0.5, minimum=0, maximum=1, doc="share of an attacker's training nodes that get the trigger"
    )
    columns: int = param(10, minimum=1, doc="number of feature columns in the trigger")
    length: float = param(
        0.3, minimum=0, doc="length of the trigger, as a multiple of a typical row's"
    )
    boost: float = param(1.0, minimum=0, doc="multiplies the attackers' updates")

    def target(self) -> int:
        return self.label

    def poison(
        self, graph: Graph, labels: Labels, rng: np.random.Generator
    ) -> tuple[Graph, Labels]:
        order = rng.spawn(1)[0].permutation(len(labels))
        chosen = torch.as_tensor(order[: floor_share(self.poisoned, len(labels))])
        y = labels.y.index_fill(0, chosen, self.label)
        return self.trigger(graph, labels.nodes[chosen], rng), replace(labels, y=y)

    def trigger(self, graph: Graph, rows: Tensor, rng: np.random.Generator) -> Graph:
        x = graph.x
        columns = rng.permutation(x.shape[1])[: self.columns]
        typical = float((x.square() @ torch.ones(x.shape[1], 1, dtype=x.dtype)).mean().sqrt())
        value, nodes = (
            self.length * typical / len(columns) ** 0.5,
            graph.nodes_in(rows).numpy(force=True),
        )
        places = np.repeat(nodes, len(columns)), np.tile(columns, len(nodes))
        if isinstance(x, Tensor):
            x = x.clone()
            x[torch.as_tensor(places[0]), torch.as_tensor(places[1])] = value
            return graph.with_features(x)
        old = x.to_scipy()
        mask = sparse.csr_array((np.ones(len(places[0]), old.dtype), places), old.shape)
        return graph.with_features(SparseMatrix.from_scipy(old - old * mask + value * mask))

    def forge(self, updates: Updates, rng: np.random.Generator) -> Tensor:
        return self.boost * updates.own
