"""A server and its clients in one process, one round at a time."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from typing import TypeGuard

import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from ..data.arrays import stream
from ..models.factory import ModelFactory, TorchStream
from ..models.model import Backbone
from .client import Client, Holding
from .clock import Clock
from .journal import Journal
from .method import Method
from .peer import Peer
from .server_step import ServerStep
from .training import Training
from .transport import Channel
from .weights import Weights, named_tensors


class Federation:
    """Holds no hidden label: scoring takes its predictions and happens elsewhere."""

    def __init__(
        self,
        method: Method,
        holdings: Sequence[Holding],
        backbone: Backbone,
        training: Training,
        seed: int,
        channels: tuple[Channel, Channel] | None = None,
    ) -> None:
        self.clock = Clock(training.rounds, training.local_steps)
        self.journal = Journal()
        self.down, self.up = channels or (Channel(), Channel())
        self.rounds_done = 0
        self._training = training
        self._sampling = stream(seed, "participation")
        self._server_stream = TorchStream(stream(seed, "server dropout"))
        self._scoring_stream = TorchStream(stream(seed, "scoring"))

        first = holdings[0]
        factory = ModelFactory(backbone, first.graph.x.shape[1], first.labels.classes, seed)
        with TorchStream(stream(seed, "weights")).active():
            model = method.build(factory)
        make_optimizer = training.for_clients(method, self.clock)
        self.clients = [
            method.client(
                id=id,
                method=method,
                holding=holding,
                model=deepcopy(model),
                make_optimizer=make_optimizer,
                clock=self.clock,
                rng=stream(seed, "client", id),
                journal=self.journal,
            )
            for id, holding in enumerate(holdings)
        ]
        sizes = [len(holding.labels) for holding in holdings]
        if training.averaging == "equal":
            sizes = [min(size, 1) for size in sizes]
        total = sum(sizes)
        self.peers = tuple(
            Peer(
                client,
                sizes[client.id] / total,
                TorchStream(stream(seed, "dropout", client.id)),
                self.down,
                self.up,
            )
            for client in self.clients
        )
        self.server = method.server(
            method=method,
            weights=Weights.of(model),
            buffers=frozenset(named_tensors(model)) - dict(model.named_parameters()).keys(),
            peers=self.peers,
            backbone=factory,
            clock=self.clock,
            rng=stream(seed, "server"),
            journal=self.journal,
        )
        self._scoring_model = model.eval()
        self._tensor_count = len(self.server.weights)
        with self._server_stream.active():
            for peer in self.peers:
                peer.call(Client.setup)
            self.server.setup()
        self.journal.close_round(0)
        self._make_server_optimizer = training.for_server(method)
        self._server_step = self._new_server_step()

    def run_round(self) -> None:
        self.clock.round = self.rounds_done
        with self._server_stream.active():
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
        own = self._training.scored == "own"
        return [None if own and peer.weight else self.server.scored(peer) for peer in self.peers]

    def predict(self, scored: Sequence[Weights | None]) -> list[Tensor]:
        """Each client's logits. This is not metered, and moves no stream that training uses."""
        predictions, loaded = [], None
        with torch.no_grad(), self._scoring_stream.active():
            for client, weights in zip(self.clients, scored, strict=True):
                if weights is None or weights is not loaded:
                    loaded = self.completed(client, weights)
                    loaded.load_into(self._scoring_model)
                predictions.append(client.predict(self._scoring_model))
        return predictions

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
        count = max(1, int(self._training.participation * len(able) + 0.5))
        return [able[index] for index in sorted(self._sampling.permutation(len(able))[:count])]


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums round differently on several threads, and one run per core is faster anyway."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            yield
    finally:
        torch.set_num_threads(before)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the pools is slow, and only an import can bring a new one."""
    return ThreadpoolController()
