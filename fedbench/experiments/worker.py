"""The program that a worker process runs: jobs come on standard input, records go out."""

import os
import pickle
import signal
import sys
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any


def send(pipe: IO[bytes], payload: bytes) -> None:
    pickle.dump(payload, pipe)
    pipe.flush()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command decides when its workers stop
    # Whatever a method prints or reads must stay out of the pipes.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    from ..graphs.scenario import Scenario
    from ..specs.errors import describe
    from .execute import attempt
    from .plan import Job

    graph: Any = None
    while True:
        new_graph, work = pickle.loads(inbox.get())
        graph = new_graph or graph
        try:
            run, layout, noise, save = pickle.loads(work)
            reply: Any = attempt(Job(run, Scenario(graph, layout, noise), save))
        except Exception as error:
            reply = f"the run could not be loaded in its worker: {describe(error)}"
        sys.stdout.flush()
        send(replies, pickle.dumps(reply))


def _listen(requests: IO[bytes], inbox: SimpleQueue[bytes]) -> None:
    """The pipe closes however the command ends, even by kill -9, and then so does this process."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)
