"""What runs on a Dask worker.

Runs go to processes, as on one machine: Dask's threads would share torch's generator, and could not
be stopped at a time limit.
"""

import socket
from threading import Lock

from distributed import get_worker

from ...plugins.fingerprint import installation_digest
from ...results.record import Record
from .crew import Crew, reply_of
from .parcels import Fault, Parcel

IDLE_SECONDS = 60
"""A command that was killed cannot dismiss its processes, so they leave by themselves."""

_lock = Lock()
_crews: dict[str, Crew] = {}


def keep(graph: bytes) -> bytes:
    """As a task's result, a graph outlives the worker that held it. Scattered data would not."""
    return graph


def run(
    command: str, installation: str, parcel: Parcel, graph: bytes, timeout: float | None
) -> tuple[str, Record | Fault]:
    """With this host's name."""
    if installation != installation_digest():
        return socket.gethostname(), Fault("its fedbench is other code", True)
    with _lock:
        if command not in _crews:
            dask = get_worker()
            _crews[command] = Crew(dask.state.nthreads, IDLE_SECONDS, dask.local_directory)
        future = _crews[command].submit(parcel, lambda: graph, timeout)
    return socket.gethostname(), reply_of(future)


def dismiss(command: str) -> None:
    with _lock:
        if crew := _crews.pop(command, None):
            crew.close()
