"""A server and its clients in one process, one round at a time."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeGuard

import torch
from torch import Tensor

from ..data.noise import clients_in
from ..models.graph import Graph
from ..models.streams import TorchStream
from ..seeds import stream
from .blueprint import Blueprint
from .client import Client, predict_on
from .holding import Holding
from .liars import Lying, poisoned
from .messages import Channel
from .method import Method
from .optimizer_makers import for_server
from .peer import Peer, call_all
from .privacy import private_round
from .server_step import ServerStep
from .transport import InProcess
from .weights import Weights, named_tensors

if TYPE_CHECKING:
    from ..planning.settings import Settings


View = Callable[[int, Graph], Graph]
"""From a client's id and present graph to the graph on which it is to predict."""


class Federation:
    """Holds no hidden label: scoring takes its predictions and happens elsewhere."""

    def __init__(
        self,
        method: Method,
        holdings: Sequence[Holding],
        settings: "Settings",
        seed: int,
        channels: tuple[Channel, Channel] | None = None,
        together: bool = True,
        liars: Sequence[int] = (),
    ) -> None:
        """Without `together`, clients are never batched, which rounds differently."""
        features, classes = holdings[0].graph.x.shape[1], holdings[0].labels.classes
        blueprint = Blueprint(method, settings, seed, features, classes)
        self.clock, self.journal = blueprint.clock, blueprint.journal
        self.down, self.up = channels or (Channel(), Channel())
        attack = settings.attack.plugin if settings.attack and liars else None
        self.holdings = [
            poisoned(holding, attack, seed) if attack and id in liars else holding
            for id, holding in enumerate(holdings)
        ]
        self.clients = [blueprint.client(id, holding) for id, holding in enumerate(self.holdings)]
        together = together and not settings.batch_size
        in_process = InProcess(self.clients, seed, self.down, self.up, together)
        transport = Lying(in_process, self.clients, attack, liars, seed) if attack else in_process
        self._cohort = in_process.cohort
        self.server = blueprint.server(transport, [len(each.labels) for each in holdings])
        self.peers, self.rounds_done, self._settings = self.server.peers, 0, settings
        self._sampling = stream(seed, "participation")
        self._server_stream = TorchStream(stream(seed, "server dropout"))
        self._scoring_stream = TorchStream(stream(seed, "scoring"))
        self._scoring_model, self._tensor_count = blueprint.model.eval(), len(self.server.weights)
        with self._server_stream.active():
            call_all(self.peers, Client.setup)
            self.server.setup()
        self.journal.close_round(0)
        self._make_server_optimizer = for_server(method, settings)
        self._server_step = self._new_server_step()

    def run_round(self) -> None:
        self.clock.round = self.rounds_done
        with self._server_stream.active():
            if privacy := self._settings.privacy:
                share = self._settings.participation
                private_round(self.server, privacy.plugin, share, self._sampling)
            else:
                self.server.round(self._participants())
        if self.journal.first_selectable == self.clock.round > 0:
            # The method has begun a new model, and its distance from the old one is no gradient.
            self._server_step = self._new_server_step()
        elif self._server_step:
            self.server.weights = self._server_step.towards(self.server.weights)
        self.rounds_done += 1
        self.journal.close_round(self.rounds_done)

    def scored_weights(self) -> list[Weights | None]:
        """What is scored on each client. One that never trains has no model of its own."""
        own = self._settings.scored == "own"
        return [None if own and peer.weight else self.server.scored(peer) for peer in self.peers]

    def predict(self, scored: Sequence[Weights | None], view: View | None = None) -> list[Tensor]:
        """Each client's logits. This is not metered, and moves no stream that training uses."""
        model, loaded = self._scoring_model, None
        logits: dict[int, Tensor] = {}
        with torch.no_grad(), self._scoring_stream.active():
            if self._cohort and self.is_one_model(scored) and not view:
                (loaded := self.completed(self.clients[0], scored[0])).load_into(model)
                logits = self._cohort.predict(self.clients, model)
            for client, weights in zip(self.clients, scored, strict=True):
                if client.id in logits:
                    continue
                if weights is None or weights is not loaded:
                    (loaded := self.completed(client, weights)).load_into(model)
                graph = view(client.id, client.graph) if view else client.graph
                logits[client.id] = predict_on(client, graph, model)
        return [logits[client.id] for client in self.clients]

    def is_one_model(self, scored: Sequence[Weights | None]) -> bool:
        """Whether all clients are scored with the same, complete weights."""
        return all(each is scored[0] for each in scored) and self._is_complete(scored[0])

    def _is_complete(self, weights: Weights | None) -> TypeGuard[Weights]:
        return weights is not None and len(weights) == self._tensor_count

    def completed(self, client: Client, weights: Weights | None) -> Weights:
        """`weights`, with the client's own tensors wherever it names none. Nothing is copied."""
        if self._is_complete(weights):
            return weights
        return Weights(named_tensors(client.model) | (weights or {}))

    def _new_server_step(self) -> ServerStep | None:
        make = self._make_server_optimizer
        return ServerStep(make, self.server.weights, self.server.buffers) if make else None

    def _participants(self) -> list[Peer]:
        able = [peer for peer in self.peers if peer.weight > 0]
        count = clients_in(self._settings.participation, len(able))
        return [able[index] for index in sorted(self._sampling.permutation(len(able))[:count])]
