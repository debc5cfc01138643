"""Trains and scores the clients of a simulation together, where their hooks allow it.

Each client keeps its own model, optimiser and dropout stream, so this gives what `Client.train`
would, to rounding.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from ..models.backbones.gcn import layers_of
from ..models.graph import Graph
from ..models.kernels.batch import Batch, Features, stacked
from ..models.kernels.fused_gcn import Layers
from ..models.kernels.sparse import SparseMatrix, state_of
from ..models.model import Model, Output
from ..models.streams import TorchStream
from .client import Client, clear_gradients, keeps, returned

MOST_NUMBERS = {"cpu": 2**21}
"""Weights and hidden activations of a batch. On a CPU, more would not stay in its cache."""
MOST_NUMBERS_ELSEWHERE = 2**27
MOST_PADDING = 1.5

T = TypeVar("T")


class Cohort:
    def __init__(self, streams: Mapping[int, TorchStream]) -> None:
        self._streams, self._kept = streams, dict[tuple[str, int], tuple[Any, ...]]()

    def train(self, clients: Sequence[Client]) -> set[int]:
        """Takes the local steps of the clients that keep the plain `fit`, and returns their ids."""
        found = {
            client: layers
            for client in clients
            if keeps(client, "fit", "train", "objective")
            and _has_plain_labels(client)
            and (layers := layers_of(client.model, client.graph))
            and all(each.requires_grad for layer in layers for each in layer)
        }
        for group in _groups(found):
            self._train(group, [found[client] for client in group])
        return {client.id for client in found}

    def predict(self, clients: Sequence[Client], model: Model) -> dict[int, Tensor]:
        """One model's logits, by id, on the clients that keep the plain `predict`."""
        found = {
            client: layers
            for client in clients
            if keeps(client, "predict") and (layers := layers_of(model, client.graph))
        }
        logits: dict[int, Tensor] = {}
        for group in _groups(found):
            layers = found[group[0]]
            rows = self._whole(group, len(layers))(layers).logits
            logits |= {c.id: z[: c.graph.size] for c, z in zip(group, rows, strict=True)}
        return logits

    def _train(self, group: Sequence[Client], models: Sequence[Layers]) -> None:
        clock, streams = group[0].clock, [self._streams[client.id] for client in group]
        is_plain, rate = keeps(group[0], "loss"), cast(float, group[0].model.dropout)
        for client in group:
            client.model.train()
        for step in range(clock.steps):
            clock.step = step
            for client in group:
                clear_gradients(client.optimizer)

            stacks = [
                [stacked(same) for same in zip(*layer, strict=True)]
                for layer in zip(*models, strict=True)
            ]
            if is_plain:
                batch, y, shares = self._labelled(group, len(stacks))
                logits = batch(stacks, rate, streams).logits
                losses = (cross_entropy(logits.mT, y, reduction="none") * shares).sum(dim=1)
            else:
                out = self._whole(group, len(stacks))(stacks, rate, streams)
                losses = torch.stack(list(_own_losses(group, streams, out)))
            losses.sum().backward()
            for client, stream, loss in zip(group, streams, losses.tolist(), strict=True):
                if not keeps(client, "adjust_gradients"):
                    with stream.active():
                        client.adjust_gradients()
                client.optimizer.step()
                client.log(loss=loss)
        clock.step = 0

    def _whole(self, group: Sequence[Client], layers: int) -> Batch:
        return self._once(
            f"{layers} whole", group, [], lambda: Batch(self._features(group), layers)
        )

    def _labelled(self, group: Sequence[Client], layers: int) -> tuple[Batch, Tensor, Tensor]:
        """With the labels, and their shares of a client's loss."""
        nodes, labels = [c.labels.nodes for c in group], [c.labels.y for c in group]

        def make() -> tuple[Batch, Tensor, Tensor]:
            y = pad_sequence(labels, batch_first=True)
            sizes = torch.tensor(list(map(len, labels)))[:, None]
            shares = (torch.arange(y.shape[1]) < sizes).to(group[0].graph.x.dtype) / sizes
            return Batch(self._features(group), layers, nodes), y, shares

        return self._once(f"{layers} labelled", group, nodes + labels, make)

    def _features(self, group: Sequence[Client]) -> Features:
        return self._once("features", group, [], lambda: Features([c.graph for c in group]))

    def _once(
        self, name: str, group: Sequence[Client], labels: list[Tensor], make: Callable[[], T]
    ) -> T:
        """Kept while the graphs and those labels stay as they are."""
        sources = [each for client in group for each in _tensors_of(client.graph)] + labels
        key = [(id(each), state_of(each)) for each in sources]
        if self._kept.get((name, group[0].id), [None])[0] != key:
            for client in group:
                self._kept.pop((name, client.id), None)
            # The sources are held, so that nothing else gets their ids.
            self._kept[name, group[0].id] = key, make(), sources
        return cast(T, self._kept[name, group[0].id][1])


def _has_plain_labels(client: Client) -> bool:
    return client.labels.y.ndim == 1 and len(client.labels) > 0


def _tensors_of(graph: Graph) -> list[Tensor]:
    features = graph.x if isinstance(graph.x, Tensor) else graph.x.values
    return [features, cast(SparseMatrix, graph.propagation).values]


def _groups(found: Mapping[Client, Layers]) -> Iterator[list[Client]]:
    """Clients with the same kind of model and loss, and of similar size."""
    alike = defaultdict(list)
    for client, layers in found.items():
        shapes = tuple(each.shape for layer in layers for each in layer)
        kind = keeps(client, "loss"), getattr(client.model, "dropout", 0), type(client.graph.x)
        alike[shapes, kind].append(client)
    for clients in alike.values():
        group, weight = list[Client](), found[clients[0]][0][0]
        most = MOST_NUMBERS.get(weight.device.type, MOST_NUMBERS_ELSEWHERE)
        for client in sorted(clients, key=lambda client: client.graph.size):
            size = client.graph.size
            numbers = (len(group) + 1) * (weight.numel() + size * weight.shape[1])
            if group and (numbers > most or size > MOST_PADDING * group[0].graph.size + 32):
                yield group
                group = []
            group.append(client)
        yield group


def _own_losses(
    group: Sequence[Client], streams: Sequence[TorchStream], out: Output
) -> Iterator[Tensor]:
    parts = out.logits, out.hidden, cast(Tensor, out.pre_activation)
    for client, stream, *own in zip(group, streams, *parts, strict=True):
        logits, hidden, pre_activation = (each[: client.graph.size] for each in own)
        with stream.active():
            # A copy, since a loss may edit the logits in place.
            loss = client.loss(Output(logits.clone(), hidden, pre_activation))
        yield returned(client, loss).reshape(())
