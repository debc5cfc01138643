"""Federations that run in the test's own process, with everything open to inspection."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from numbers import Number
from typing import Any

import torch
from torch import Tensor

from ..data.sources import Sources
from ..evaluation.client_data import make_client_data
from ..evaluation.tasks import Nodes, task_of
from ..federation.client_data import ClientData, Labels, TrueNoise
from ..federation.messages import TrafficMeter
from ..federation.method import Method, Oracle
from ..federation.simulation import Simulation
from ..federation.weights import Weights
from ..models.graph import Graph
from ..models.model import Backbone
from ..planning.grid import Grid
from ..planning.job import Job
from ..planning.planner import Planner
from ..planning.settings import Settings
from ..running.devices import one_thread

SMALL_GRAPH = "synthetic:nodes=300:features=64:classes=3:density=0.15"
SMALL_DATA = {
    "node": SMALL_GRAPH,
    "link": "synthetic:nodes=300:features=64:classes=12:density=0.5:degree=10:homophily=1",
    "graph": "synthetic-graphs",
}


class _Recorder(TrafficMeter):
    def __init__(self) -> None:
        super().__init__()
        self.hash = sha256()

    def _copy(self, part: Any) -> Any:
        if isinstance(part, Tensor):
            self.hash.update(part.to_dense().numpy(force=True).tobytes())
        elif isinstance(part, Number):
            self.hash.update(repr(part).encode())
        return super()._copy(part)


class Trial:
    """A small federation that a test steps through. `clients` and `server` are the method's own.

    Its clients train one by one, so that a method at neutral settings equals FedAvg bit for bit.
    With `batched`, they train as in `fedbench run`, which rounds differently.
    """

    def __init__(
        self,
        method: Method,
        data: Sequence[ClientData],
        settings: Settings,
        seed: int,
        liars: Sequence[int] = (),
        task: Nodes | None = None,
        batched: bool = False,
    ) -> None:
        self._meters, self._task = (_Recorder(), _Recorder()), task
        with one_thread():
            self._simulation = Simulation(
                method,
                data,
                settings,
                seed,
                attackers=liars,
                batched=batched,
                meters=self._meters,
            )
        self.clients: Sequence[Any] = self._simulation.clients
        self.server: Any = self._simulation.server

    def run(self, rounds: int | None = None) -> "Trial":
        """Run some rounds, or all that are left, and return the trial.

        Once the server has called `stop`, no further round runs.
        """
        left = self._simulation.clock.rounds - self._simulation.rounds_done
        with one_thread():
            for _ in range(left if rounds is None else rounds):
                if self._simulation.has_stopped:
                    break
                self._simulation.run_round()
        return self

    def predictions(self) -> list[Tensor]:
        """Return the logits that the engine would score now, for each client."""
        with one_thread():
            predict = partial(self._simulation.predict, self._simulation.scored_weights())
            return self._task.predictions(predict) if self._task else predict()

    def scored_weights(self) -> list[Weights]:
        """Return the model that the engine would score now, for each client."""
        scored = zip(self.clients, self._simulation.scored_weights(), strict=True)
        return [self._simulation.completed(client, weights).copied() for client, weights in scored]

    def logged(self, name: str) -> list[Any]:
        """Return the mean of a logged value, for each round in which it was logged."""
        return self._simulation.metrics.series[name]["value"]

    @property
    def flagged_clients(self) -> set[int]:
        """The ids of the clients that the server has last flagged."""
        return self._simulation.metrics.flagged_clients or set()

    @property
    def flagged_nodes(self) -> dict[int, list[int]]:
        """For each client that has flagged, rows of its graph."""
        flagged = self._simulation.metrics.flagged_nodes
        return {client: nodes.tolist() for client, nodes in flagged.items()}

    @property
    def transcript(self) -> str:
        """A hash of every message so far."""
        return "".join(meter.hash.hexdigest() for meter in self._meters)

    @property
    def bytes_up(self) -> int:
        """The traffic so far from the clients to the server."""
        return self._simulation.up.bytes

    @property
    def bytes_down(self) -> int:
        """The traffic so far from the server to the clients."""
        return self._simulation.down.bytes


def client_data(
    x: Any, edges: Sequence[tuple[int, int]], labels: Mapping[int, int], classes: int = 2
) -> ClientData:
    """Return one client's data, for `on_clients`.

    Args:
        x: The features, as nodes by columns.
        edges: Each edge once, as a pair of nodes.
        labels: The class of each training node.
        classes: The number of classes in the whole federation.
    """
    x = x if isinstance(x, Tensor) else torch.tensor(x, dtype=torch.float32)
    pairs = torch.tensor(edges, dtype=torch.int64).view(-1, 2).T
    nodes, y = torch.tensor(sorted(labels.items()), dtype=torch.int64).view(-1, 2).T
    graph = Graph(x, torch.cat([pairs, pairs.flip(0)], dim=1))
    return ClientData(graph, Labels(nodes.clone(), y.clone(), classes), torch.arange(len(x)))


def on_clients(
    method: Method,
    clients: Sequence[ClientData],
    *,
    backbone: str | Backbone = "gcn",
    seed: int = 0,
    liars: Sequence[int] = (),
    batched: bool = False,
    **settings: object,
) -> Trial:
    """Return a trial of the method on clients whose data you have written out.

    A method that asks for the true noise is told that there is none.

    Args:
        clients: What `client_data` returns, for each client.
        liars: The ids of the clients that follow the setting `attack`.
        batched: Whether batched clients train together, as in `fedbench run`.
        **settings: They override those of the protocol `robust`, as in `rounds=10`.
    """
    if Oracle.TRUE_NOISE in method.oracles():
        clean = TrueNoise(0, torch.eye(clients[0].labels.classes))
        clients = [replace(client, true_noise=clean) for client in clients]
    if method.uses_cut_edges():
        none = torch.zeros(2, 0, dtype=torch.int64)
        clients = [c if c.cut_edges is not None else replace(c, cut_edges=none) for c in clients]
    chosen = Settings.resolve("robust", settings | {"backbone": backbone})
    return Trial(method, clients, chosen, seed, liars, batched=batched)


def on_synthetic(
    method: Method | str, *, seed: int = 0, batched: bool = False, **options: Any
) -> Trial:
    """Return a trial of the method on 3 clients of a small generated graph, for 6 rounds.

    Args:
        batched: Whether batched clients train together, as in `fedbench run`.
        **options: Those of `fedbench.run`, such as `noise="uniform:0.4"` or `rounds=20`.
    """
    return trial_of(small_job(method, seed, **options), batched)


def trial_of(job: Job, batched: bool = False) -> Trial:
    method = job.method.plugin
    scenario, oracles = job.corrupted_scenario(), method.oracles()
    data = make_client_data(scenario, oracles, method.uses_cut_edges())
    task = task_of(scenario, Oracle.UNCUT_GRAPH in oracles)
    return Trial(method, data, job.settings, job.row.seed, job.attackers, task, batched)


def small_job(method: Method | str, seed: int = 0, **options: Any) -> Job:
    data = SMALL_DATA[options.get("task", "node")]
    defaults: dict[str, Any] = {"datasets": data, "clients": 3, "rounds": 6}
    planner = Planner(Sources.from_environment())
    (run,) = planner.keyed(Grid.parse(methods=method, seeds=[seed], **defaults | options).runs())
    return planner.job(run)


def same_weights(a: Trial, b: Trial, tolerance: float = 0) -> bool:
    """Return whether two trials would score the same models: by default, bit for bit."""
    return all(
        one.keys() == other.keys()
        and all(torch.allclose(one[name], other[name], rtol=0, atol=tolerance) for name in one)
        for one, other in zip(a.scored_weights(), b.scored_weights(), strict=True)
    )
