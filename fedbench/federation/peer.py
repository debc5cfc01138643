"""The server's only way to a client."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from ..models.factory import TorchStream
from .client import Client
from .transport import Channel

C = TypeVar("C", bound=Client)
P = ParamSpec("P")
R = TypeVar("R")


class Peer:
    def __init__(
        self, client: Client, weight: float, dropout: TorchStream, down: Channel, up: Channel
    ) -> None:
        self.id = client.id
        self.weight = weight
        """The client's share in averages. Shares sum to 1; without training nodes it is 0."""
        self._client, self._dropout, self._down, self._up = client, dropout, down, up

    def call(self, fn: Callable[Concatenate[C, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs the client's method of that name. Arguments and result are copied and counted."""
        name = getattr(fn, "__name__", repr(fn))
        if not callable(getattr(type(self._client), name, None)):
            raise TypeError(
                f"{type(self._client).__name__} has no method {name}. A peer runs only methods "
                "of the class that is set as the method's `client`"
            )
        sent_args, sent_kwargs = self._down.carry((args, kwargs))
        with self._dropout.active():
            reply: R = getattr(self._client, name)(*sent_args, **sent_kwargs)
        return self._up.carry(reply)

    if not TYPE_CHECKING:  # a type checker would then allow any name

        def __getattr__(self, name):
            raise AttributeError(
                f"a Peer has no {name!r}. To reach its client, write peer.call(MyClient.method)"
            )

    def __hash__(self) -> int:
        return self.id  # not the address, so that sets of peers have a repeatable order

    def __repr__(self) -> str:
        return f"Peer({self.id})"
