"""Puts an attack between the clients and the server, so that it works with every method."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..seeds import Rng, stream
from .attack import Attack, Updates
from .client import Client
from .holding import Holding
from .transport import Request, Transport
from .weights import Weights


def secret(seed: int) -> Rng:
    """What all liars agree on."""
    return stream(seed, "poison")


def poisoned(holding: Holding, attack: Attack, seed: int) -> Holding:
    graph, labels = attack.poison(holding.graph, holding.labels, secret(seed))
    return replace(holding, graph=graph, labels=labels)


class Lying:
    """Forges the parameters that liars return from `fit`, or from a method named `fit_...`."""

    def __init__(
        self,
        transport: Transport,
        clients: Sequence[Client],
        attack: Attack,
        liars: Sequence[int],
        seed: int,
    ) -> None:
        self._transport, self._clients, self._attack = transport, clients, attack
        self._liars, self._rng = liars, stream(seed, "attack")
        self._counts = sum(len(client.labels) > 0 for client in clients), len(liars)
        self._latest: dict[str, dict[int, Tensor]] = defaultdict(dict)

    def call(self, name: str, requests: Iterable[Request]) -> list[Any]:
        if name.partition("_")[0] != "fit":
            return self._transport.call(name, requests)
        requests = list(requests)
        replies = self._transport.call(name, requests)
        uploads = {id: r for (id, *_), r in zip(requests, replies, strict=True) if r is not None}
        starts = {id: self._start(id, upload) for id, upload in uploads.items()}
        updates = {id: (-1 * start + uploads[id]).flatten() for id, start in starts.items()}
        own = {id: updates.pop(id) for id in self._liars if id in updates}
        self._latest[name] |= updates
        if own:
            honest = torch.stack(list((updates or self._latest[name] or own).values()))
            known = Updates(torch.stack(list(own.values())), honest, *self._counts)
            forged = self._attack.forge(known, self._rng).expand_as(known.own)
            for id, update, row in zip(own, known.own, forged, strict=True):
                if not torch.equal(update, row):  # or rounding would move an honest upload
                    uploads[id].update(starts[id] + starts[id].unflatten(row))
        return replies

    def _start(self, id: int, upload: object) -> Weights:
        """The client's download of the parameters that it uploads."""
        client = self._clients[id]
        names = dict(client.model.named_parameters()).keys() & client.received.keys()
        if not isinstance(upload, dict) or names.isdisjoint(upload):
            raise TypeError("an attack needs `fit` to return the model's weights")
        return Weights({name: client.received[name] for name in upload if name in names})
