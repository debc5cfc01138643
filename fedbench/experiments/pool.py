"""Runs jobs in worker processes.

The standard pools fail every pending job when one worker dies, cannot say which job killed it,
and need a `__main__` guard in the user's script. So each worker here is a plain subprocess.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice

import joblib
import psutil
from scipy import sparse

from ..graphs.data import GraphData
from ..results.record import Record
from ..specs.errors import describe
from ..specs.shipping import pack
from .execute import failure
from .plan import Job
from .worker import send

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
START = f"import sys; sys.path[:] = sys.argv[1:]; from {__package__}.worker import main; main()"


def run_in_workers(jobs: Sequence[Job], count: int) -> Generator[Record, None, None]:
    """Yields each record as its run ends. Closing the generator stops every worker."""
    waiting = iter(jobs)
    workers = [Worker() for _ in range(min(count, len(jobs)))]
    busy: dict[Future[Record], Worker] = {}
    with ThreadPoolExecutor(max(1, len(workers))) as threads:

        def feed(worker: Worker) -> None:
            for job in islice(waiting, 1):
                worker.start()
                busy[threads.submit(worker.run, job)] = worker

        try:
            for worker in workers:
                feed(worker)
            while busy:
                for future in wait(busy, return_when=FIRST_COMPLETED).done:
                    feed(busy.pop(future))
                    yield future.result()
        finally:
            for worker in workers:
                worker.kill()


class Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._graph: GraphData | None = None

    def start(self) -> None:
        """Makes sure that there is a live process."""
        if self._process is None or self._process.poll() is not None:
            self.kill()
            self._graph = None
            self._process = subprocess.Popen(
                [sys.executable, "-c", START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | ONE_THREAD,
            )

    def run(self, job: Job) -> Record:
        process, scenario = self._process, job.scenario
        assert process is not None
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            work = pack((job.run, scenario.layout, scenario.noise, job.save))
        except Exception as error:
            return failure(job, f"the run could not be sent to a worker: {describe(error)}")
        new_graph = None if scenario.graph is self._graph else scenario.graph
        self._graph = scenario.graph
        try:
            send(process.stdin, pickle.dumps((new_graph, work)))
            reply: Record | str = pickle.loads(pickle.load(process.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            process.kill()
            code = process.wait()
            cause = f"signal {-code}" if code < 0 else f"exit status {code}"
            hint = "; it may have run out of memory, so try fewer --jobs" if code == -9 else ""
            reply = f"the worker process died ({cause}){hint}"
        return failure(job, reply) if isinstance(reply, str) else reply

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            for pipe in filter(None, (self._process.stdin, self._process.stdout)):
                with suppress(OSError):
                    pipe.close()


def affordable_workers(jobs: Sequence[Job]) -> int:
    """One for each core that this process may use, or fewer if memory is short."""
    need = max(map(_memory, jobs), default=1)
    return int(max(1, min(joblib.cpu_count(), psutil.virtual_memory().available // need)))


def _memory(job: Job) -> int:
    """A generous guess in bytes: the libraries, copies of the graph, and every client's model."""
    graph, width = job.scenario.graph, job.run.setup.backbone.plugin.hidden
    x = graph.features
    features = 64 * x.nnz if sparse.issparse(x) else 4 * x.nbytes
    models = 10 * 4 * x.shape[1] * width * job.run.clients
    return int(2**29 + features + 100 * graph.adjacency.nnz + models)
