"""Runs jobs in worker processes on this machine."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Self

import loky
from scipy import sparse

from ...errors import describe
from ...memory import free_memory
from ...planning.job import Job
from ...results.record import Record
from ..devices import free_on
from ..workers.crew import Crew, reply_of
from ..workers.parcels import Fault, Packer, graph_of


class Pool:
    def __init__(self, count: int | None, timeout: float | None) -> None:
        self._count, self._timeout, self._packer = count, timeout, Packer(shares_disk=True)
        self._crew: Crew | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._crew:
            self._crew.close()

    def __call__(self, jobs: Sequence[Job]) -> Iterator[Record]:
        count = min(self._count or affordable_workers(jobs), len(jobs))
        waiting, busy = deque(jobs), dict[Future[Record | Fault], Job]()
        self._packer.read_files(jobs)
        while waiting or busy:
            # Never ahead of the workers, so that a kill loses only the runs that are under way.
            if waiting and len(busy) < count:
                job = waiting.popleft()
                try:
                    parcel = self._packer.parcel(job)
                except Exception as error:
                    yield job.failure(f"the run could not be sent to a worker: {describe(error)}")
                else:
                    crew = self._crew_of(count)
                    busy[crew.submit(parcel, partial(graph_of, job), self._timeout)] = job
                continue
            # In short steps, since Ctrl-C cannot interrupt a wait on Windows.
            for future in wait(busy, timeout=1, return_when=FIRST_COMPLETED).done:
                job, reply = busy.pop(future), reply_of(future)
                yield job.failure(reply.message) if isinstance(reply, Fault) else reply

    def _crew_of(self, count: int) -> Crew:
        if self._crew is None or self._crew.size < count:
            self.__exit__()
            self._crew = Crew(count)
        return self._crew


def affordable_workers(jobs: Sequence[Job]) -> int:
    """One for each core that this process may use, or fewer if its or the GPU's memory is short."""
    need = max(map(_memory, jobs), default=1)
    free = min([free_memory(), *map(free_on, {job.device for job in jobs} - {"cpu"})])
    return int(max(1, min(loky.cpu_count(), free // need)))


def _memory(job: Job) -> int:
    """A generous guess in bytes: the libraries, copies of the graph, models and activations."""
    rows, width = job.scenario.graph, job.settings.backbone.plugin.hidden
    graph = rows.beneath.nodes if rows.beneath else rows
    x = graph.features
    features = 64 * x.nnz if sparse.issparse(x) else 3 * x.nbytes
    models = 10 * 4 * x.shape[1] * width * job.row.clients
    activations = 4 * max(graph.size, rows.size) * (4 * width + 5 * rows.classes)
    return int(2**29 + features + 100 * graph.adjacency.nnz + models + activations)
