"""The program that a worker process runs: jobs come on standard input, records go out."""

import gc
import os
import pickle
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

STARTED = b""
"""Sent once a job is loaded, so that a time limit leaves imports out."""


def send(pipe: IO[bytes], payload: bytes) -> None:
    pickle.dump(payload, pipe)
    pipe.flush()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command decides when its workers stop
    # Whatever a method prints or reads must stay out of the pipes.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with suppress(OSError):  # if Linux runs out of memory, it should end a run and not the command
        Path("/proc/self/oom_score_adj").write_text("1000")
    scratch = tempfile.tempdir = os.environ["FEDBENCH_SCRATCH"]
    inbox: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(requests, inbox, scratch), daemon=True).start()

    gc.disable()  # an import makes little garbage, and many objects to search
    from ..execute import attempt

    gc.freeze()
    gc.enable()

    graph: Any = None
    modules = 0
    while True:
        new_graph, parcel = pickle.loads(inbox.get())
        graph = pickle.loads(new_graph) if new_graph else graph
        del new_graph
        job, fault = _load(parcel)
        send(replies, STARTED)
        reply = fault or attempt(replace(job, scenario=replace(job.scenario, graph=graph)))
        sys.stdout.flush()
        send(replies, pickle.dumps(reply))
        del job, reply
        gc.collect()  # clients and servers refer to each other, and hold whole models
        if modules != (modules := len(sys.modules)):
            gc.freeze()  # the libraries' objects last, and would make each collection slow


def _load(parcel: Any) -> tuple[Any, object]:
    from ...errors import InputError, describe
    from ...plugins.choice import OtherCode
    from ...plugins.pickling import unpack
    from ..devices import check_present
    from .parcels import Fault

    try:
        job = unpack(parcel.job, parcel.files)
        check_present(job.device)
    except OtherCode as error:
        message = f"the code of {error} is not the code that the command loaded; if you have just "
        return None, Fault(message + "edited it, run the command again or restart Python", True)
    except Exception as error:
        message = f"the run could not be loaded in its worker: {describe(error)}"
        return None, Fault(message, isinstance(error, InputError | ImportError | AttributeError))
    return job, None


def _listen(requests: IO[bytes], inbox: SimpleQueue[bytes], scratch: str) -> None:
    """The pipe closes however the command ends, even by kill -9, and then so does this process."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)
