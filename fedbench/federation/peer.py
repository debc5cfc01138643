"""The server's only way to its clients: to one of them, or to many in one call."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from .client import Client
from .transport import Request, Transport

C = TypeVar("C", bound=Client)
P = ParamSpec("P")
R = TypeVar("R")


class Peer:
    def __init__(self, id: int, weight: float, transport: Transport) -> None:
        self.id = id
        self.weight = weight
        """The client's share in averages. Shares sum to 1; without training nodes it is 0."""
        self._transport = transport

    def call(self, fn: Callable[Concatenate[C, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs the client's method of that name. Arguments and result are copied and counted."""
        return call_all([self], fn, *args, **kwargs)[0]

    if not TYPE_CHECKING:  # a type checker would then allow any name

        def __getattr__(self, name):
            raise AttributeError(
                f"a Peer has no {name!r}. To reach its client, write peer.call(MyClient.method)"
            )

    def __hash__(self) -> int:
        return self.id  # not the address, so that sets of peers have a repeatable order

    def __repr__(self) -> str:
        return f"Peer({self.id})"


def call_all(
    peers: Iterable[Peer], fn: Callable[Concatenate[C, P], R], /, *args: P.args, **kwargs: P.kwargs
) -> list[R]:
    """Runs a method on many clients, with the same arguments. Replies come in the peers' order."""
    cohort = list(peers)
    return _sent(cohort, fn, [(peer.id, args, kwargs) for peer in cohort])


def call_each(peers: Iterable[Peer], fn: Callable[..., R], /, *arguments: Iterable[Any]) -> list[R]:
    """Like `call_all`, but each of `arguments` has one value for each peer, as in `map`."""
    cohort = list(peers)
    rows = zip(cohort, *arguments, strict=True)
    return _sent(cohort, fn, ((peer.id, args, {}) for peer, *args in rows))


def _sent(cohort: list[Peer], fn: Callable[..., R], requests: Iterable[Request]) -> list[R]:
    name = getattr(fn, "__name__", repr(fn))
    return cohort[0]._transport.call(name, requests) if cohort else []
