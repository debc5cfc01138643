"""One worker process, seen from the side that feeds it.

The standard pools fail every pending job when one worker dies, cannot say which job killed it,
and need a `__main__` guard in the user's script. So each worker here is a plain subprocess.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Lock, Timer

from .parcels import Fault, Parcel
from .worker import send

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# By default glibc returns freed tensors to the system, and then pays for each of their pages again.
TUNABLES = (
    f"glibc.malloc.mmap_threshold={2**25}:glibc.malloc.trim_threshold={2**28}"
    ":glibc.malloc.hugetlb=1"
)
START = f"import sys; sys.path[:] = sys.argv[1:]; from {__package__}.worker import main; main()"


class WorkerProcess:
    """Starts on demand, and again after it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._graph_id: int | None = None
        self._scratch, self._is_closed, self._lock = "", False, Lock()

    def run(self, parcel: Parcel, graph: Callable[[], bytes], timeout: float | None) -> bytes:
        """A pickled `Record` or `Fault`."""
        process, late = self._started(), Event()
        assert process.stdin is not None
        assert process.stdout is not None

        def stop() -> None:
            late.set()
            process.kill()

        alarm = Timer(timeout or 0, stop)
        try:
            is_new, self._graph_id = parcel.graph_id != self._graph_id, parcel.graph_id
            send(process.stdin, pickle.dumps((graph() if is_new else None, parcel)))
            pickle.load(process.stdout)
            if timeout:
                alarm.start()
            reply: bytes = pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            process.kill()
            code = process.wait()
            cause = f"signal {-code}" if code < 0 else f"exit status {code}"
            hint = "; it may have run out of memory, so try fewer --jobs" if code == -9 else ""
            message = f"the worker process died ({cause}){hint}"
            if late.is_set():
                message = f"it was stopped by --timeout after {timeout:g} seconds"
            reply = pickle.dumps(Fault(message))
        finally:
            alarm.cancel()
        if late.is_set():  # perhaps just after its reply, and then the next job must not meet it
            process.kill()
            process.wait()
        return reply

    def close(self) -> None:
        """May be called from another thread, while a run is under way."""
        with self._lock:
            self._is_closed = True
            self._stop()

    def _started(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the worker was closed")
            if self._process is None or self._process.poll() is not None:
                self._stop()
                self._graph_id, self._scratch = None, tempfile.mkdtemp(prefix="fedbench-")
                self._process = subprocess.Popen(
                    [sys.executable, "-c", START, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env={"GLIBC_TUNABLES": TUNABLES}
                    | os.environ
                    | ONE_THREAD
                    | {"FEDBENCH_SCRATCH": self._scratch},
                )
            return self._process

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            for pipe in filter(None, (self._process.stdin, self._process.stdout)):
                with suppress(OSError):
                    pipe.close()
            shutil.rmtree(self._scratch, ignore_errors=True)
