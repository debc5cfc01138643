"""How calls reach clients."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from ..models.streams import TorchStream
from ..seeds import stream
from .client import Client
from .cohort import Cohort
from .messages import Channel
from .weights import Weights, named_tensors

Request = tuple[int, Sequence[Any], Mapping[str, Any]]
"""A client's id, and the arguments and keyword arguments for it."""


class Transport(Protocol):
    def call(self, name: str, requests: Iterable[Request]) -> list[Any]:
        """Runs the clients' method `name`, and returns their replies in the same order."""


class InProcess:
    """The clients of a simulation. A message is a copy, and each client has its own dropout."""

    def __init__(
        self, clients: Sequence[Client], seed: int, down: Channel, up: Channel, together: bool
    ) -> None:
        self._clients = {client.id: client for client in clients}
        self._dropout = {id: TorchStream(stream(seed, "dropout", id)) for id in self._clients}
        self._down, self._up = down, up
        self.cohort = Cohort(self._dropout) if together else None

    def call(self, name: str, requests: Iterable[Request]) -> list[Any]:
        trained: set[int] = set()
        if name == "fit" and self.cohort:
            requests = list(requests)
            ids = {id for id, args, kwargs in requests if not (args or kwargs)}
            if len(ids) == len(requests):
                trained = self.cohort.train([self._clients[id] for id in sorted(ids)])
        return [
            self._upload(id) if id in trained else self._answer(name, id, *message)
            for id, *message in requests
        ]

    def _upload(self, id: int) -> Weights:
        return self._up.carry(Weights(named_tensors(self._clients[id].model)))

    def _answer(self, name: str, id: int, *message: Any) -> Any:
        client = self._clients[id]
        if not callable(getattr(type(client), name, None)):
            raise TypeError(
                f"{type(client).__name__} has no method {name}. A peer runs only methods "
                "of the class that is set as the method's `client`"
            )
        args, kwargs = self._down.carry(message)
        with self._dropout[id].active():
            return self._up.carry(getattr(client, name)(*args, **kwargs))
