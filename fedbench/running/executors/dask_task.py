"""What runs on a Dask worker.

Each run goes to a subprocess, as on one machine: Dask's threads would share torch's generator,
and could not be stopped at a time limit.
"""

import pickle
import socket
from collections import defaultdict
from threading import Lock, Timer

from ...plugins.fingerprint import engine_digest
from .parcels import Fault, Parcel
from .process import WorkerProcess

IDLE_SECONDS = 60
"""A command that was killed cannot dismiss its subprocesses, so they leave by themselves."""

_lock = Lock()
_all: dict[str, set[WorkerProcess]] = defaultdict(set)
_idle: dict[str, dict[WorkerProcess, Timer]] = defaultdict(dict)


def keep(graph: bytes) -> bytes:
    """As a task's result, a graph outlives the worker that held it. Scattered data would not."""
    return graph


def run(
    command: str, engine: str, parcel: Parcel, graph: bytes, timeout: float | None
) -> tuple[str, bytes]:
    """This host's name, and a pickled `Record` or `Fault`."""
    if engine != engine_digest():
        return socket.gethostname(), pickle.dumps(Fault("its fedbench is other code", True))
    with _lock:
        worker, alarm = _idle[command].popitem() if _idle[command] else (WorkerProcess(), None)
        _all[command].add(worker)
    if alarm:
        alarm.cancel()
    reply = worker.run(parcel, lambda: graph, timeout)
    with _lock:
        _idle[command][worker] = alarm = Timer(IDLE_SECONDS, _retire, (command, worker))
        alarm.daemon = True
        alarm.start()
    return socket.gethostname(), reply


def dismiss(command: str) -> None:
    with _lock:
        _idle.pop(command, None)
        for worker in _all.pop(command, ()):
            worker.close()


def _retire(command: str, worker: WorkerProcess) -> None:
    with _lock:
        if _idle[command].pop(worker, None):
            _all[command].discard(worker)
            worker.close()
