"""Attacks by malicious (Byzantine) clients: their base class, and the step that applies one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..models.graph import Graph
from ..plugins.params import param
from ..plugins.plugin import Kind, Plugin
from ..seeds import Rng, stream
from .client import Client
from .client_data import ClientData, Labels
from .uploads import UploadStep, download_of
from .weights import Weights


@dataclass(frozen=True)
class Updates:
    """What the attackers know. An update is an upload less its download, flattened into a row."""

    own: Tensor
    """Those that the attackers who now reply would send if they were honest."""
    honest: Tensor
    """The honest clients' of the same call, or else their latest. Before any, `own`."""
    clients: int
    """The number of clients that have training nodes."""
    liars: int
    """The number of attackers among them."""


class Attack(Plugin):
    """What malicious clients do. They may poison their data once, and every update they send."""

    plugin_kind = Kind.ATTACKS
    bare_parameter = "share"
    share: float = param(minimum=0, below=1, doc="share of the clients that are malicious")

    def forge(self, updates: Updates, rng: Rng) -> Tensor:
        """Return what is sent in place of `updates.own`: a row for each attacker, or one for all.

        It runs whenever an attacker uploads.
        """
        return updates.own

    def poison(self, graph: Graph, labels: Labels, rng: Rng) -> tuple[Graph, Labels]:
        """Return the graph and the labels that an attacker trains on, given its honest ones.

        It runs once for each attacker. `rng` starts alike for all of them, and for `trigger`.
        """
        return graph, labels

    def target(self) -> int | None:
        """Return the class that a backdoor aims at, or None if the attack is no backdoor."""
        return None

    def trigger(self, graph: Graph, rows: Tensor, rng: Rng) -> Graph:
        """Return the graph with the backdoor's trigger on some rows. It runs on the test rows."""
        raise NotImplementedError

    def is_clean(self) -> bool:
        """Return whether the attack does nothing at these values."""
        return not self.share


class AttackStep(UploadStep):
    """Replaces the parameters in the attackers' uploads by those that the attack forges."""

    def __init__(
        self, attack: Attack, clients: Sequence[Client], attackers: Sequence[int], seed: int
    ) -> None:
        self._attack, self._clients = attack, clients
        self._attackers, self._rng = attackers, stream(seed, "attack")
        self._counts = sum(len(client.labels) > 0 for client in clients), len(attackers)
        self._latest: dict[str, dict[int, Tensor]] = defaultdict(dict)

    def on_uploads(self, call: str, uploads: dict[int, Any]) -> dict[int, Any]:
        starts = {id: self._start(id, upload) for id, upload in uploads.items()}
        updates = {id: (-1 * start + uploads[id]).flatten() for id, start in starts.items()}
        own = {id: updates.pop(id) for id in self._attackers if id in updates}
        self._latest[call] |= updates
        if own:
            honest = torch.stack(list((updates or self._latest[call] or own).values()))
            known = Updates(torch.stack(list(own.values())), honest, *self._counts)
            forged = self._attack.forge(known, self._rng).expand_as(known.own)
            for id, update, row in zip(own, known.own, forged, strict=True):
                if not torch.equal(update, row):  # or rounding would move an honest upload
                    uploads[id].update(starts[id] + starts[id].unflatten(row))
        return uploads

    def _start(self, id: int, upload: object) -> Weights:
        """Return the client's download of the parameters that it uploads."""
        if not (start := download_of(self._clients[id], upload)):
            raise TypeError("an attack needs `fit` to return the model's weights, as dense tensors")
        return start


def reads_honest_updates(attack: Attack) -> bool:
    """Return whether what the attack sends depends on the honest clients' updates."""
    own, honest = torch.ones(2, 4), torch.full((8, 4), torch.nan)
    return bool(attack.forge(Updates(own, honest, 10, 2), stream(0, "attack")).isnan().any())


def shared_secret(seed: int) -> Rng:
    """Return the random stream that all attackers agree on."""
    return stream(seed, "poison")


def poisoned(data: ClientData, attack: Attack, seed: int) -> ClientData:
    """Return the data that an attacker trains on."""
    graph, labels = attack.poison(data.graph, data.labels, shared_secret(seed))
    return replace(data, graph=graph, labels=labels)
