"""Runs jobs in worker processes on this machine."""

import pickle
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Self

import joblib
from scipy import sparse

from ...errors import describe
from ...memory import free_memory
from ...planning.job import Job
from ...results.record import Record
from .parcels import Fault, graph_of, parcel_of
from .process import WorkerProcess


class Pool:
    def __init__(self, count: int | None, timeout: float | None) -> None:
        self._count, self._timeout = count, timeout
        self._workers: list[WorkerProcess] = []
        self._threads = ThreadPoolExecutor(count or joblib.cpu_count())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for worker in self._workers:
            worker.close()
        self._threads.shutdown()

    def __call__(self, jobs: Sequence[Job]) -> Iterator[Record]:
        count, waiting = min(self._count or affordable_workers(jobs), len(jobs)), iter(jobs)
        self._workers += [WorkerProcess() for _ in range(count - len(self._workers))]
        busy: dict[Future[Record], WorkerProcess] = {}

        def feed(worker: WorkerProcess) -> None:
            for job in islice(waiting, 1):
                busy[self._threads.submit(self._run, worker, job)] = worker

        for worker in self._workers[:count]:
            feed(worker)
        while busy:
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                worker = busy.pop(future)
                yield future.result()  # stored before the next run begins, in case of a kill
                feed(worker)

    def _run(self, worker: WorkerProcess, job: Job) -> Record:
        try:
            parcel = parcel_of(job)
        except Exception as error:
            return job.failure(f"the run could not be sent to a worker: {describe(error)}")
        reply: Record | Fault = pickle.loads(
            worker.run(parcel, lambda: graph_of(job), self._timeout)
        )
        return job.failure(reply.message) if isinstance(reply, Fault) else reply


def affordable_workers(jobs: Sequence[Job]) -> int:
    """One for each core that this process may use, or fewer if memory is short."""
    need = max(map(_memory, jobs), default=1)
    return int(max(1, min(joblib.cpu_count(), free_memory() // need)))


def _memory(job: Job) -> int:
    """A generous guess in bytes: the libraries, copies of the graph, models and activations."""
    graph, width = job.scenario.graph, job.backbone.plugin.hidden
    x = graph.features
    features = 64 * x.nnz if sparse.issparse(x) else 3 * x.nbytes
    models = 10 * 4 * x.shape[1] * width * job.row.clients
    activations = 4 * graph.size * (4 * width + 5 * graph.classes)
    return int(2**29 + features + 100 * graph.adjacency.nnz + models + activations)
