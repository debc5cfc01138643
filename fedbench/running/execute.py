"""One run, from its data to its record."""

import platform
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import distributions
from typing import Any

import torch
from torch import Tensor

from ..evaluation.client_data import held_nodes, make_client_data
from ..evaluation.detection import DetectionScorer
from ..evaluation.diagnostics import UpdateWatcher
from ..evaluation.export import saved, weight_arrays
from ..evaluation.scoring import Scorer
from ..evaluation.summary import client_figures, score_columns
from ..evaluation.tasks import Mark, task_of
from ..federation.attacks import shared_secret
from ..federation.method import Oracle
from ..federation.metrics_logger import MetricsLogger
from ..federation.simulation import Simulation, Watch
from ..models.factory import ModelFactory
from ..planning.job import Job
from ..plugins.faults import explain
from ..plugins.plugin import Kind
from ..plugins.registry import installed
from ..results.record import Record
from .devices import default_device, one_thread

LIBRARIES = (
    "numpy",
    "optuna",
    "pymetis",
    "scikit-learn",
    "scikit-network",
    "scipy",
    "torch",
    "torch-geometric",
)
AfterRound = Callable[[MetricsLogger, Scorer], None]


@cache
def warm_up() -> None:
    """Does once what no run should be timed for."""
    installed(Kind.OPTIMIZERS)
    torch.optim.SGD([torch.zeros(1)]).step()  # the first optimiser imports torch's compiler
    _versions()


def attempt(job: Job) -> Record:
    """A record whatever happens: an error in the method becomes a failed run."""
    try:
        return execute(job)
    except (Exception, SystemExit) as error:
        return job.failure(explain(error), traceback.format_exc())


def execute(job: Job, after_round: AfterRound | None = None, watch: Watch | None = None) -> Record:
    """Train and score one job in this process, and return its record."""
    with one_thread(), default_device(job.device):
        record = _execute(job, after_round, watch)
        if not job.scenario.attackers:
            return record
        # The same run with the attackers honest, scored on the same clients
        twin = _execute(
            replace(job, settings=replace(job.settings, attack=None), save=False, diagnostics=False)
        )
        return replace(record, row=replace(record.row, score_unattacked=twin.row.score))


def _execute(job: Job, after_round: AfterRound | None = None, watch: Watch | None = None) -> Record:
    scenario, method, settings = job.corrupted_scenario(), job.method.plugin, job.settings
    held = held_nodes(scenario, method.oracles())
    data = make_client_data(scenario, method.oracles(), method.uses_cut_edges())
    balance = settings.balance == "classes"
    scorer = Scorer(scenario, held, settings.metric, settings.pooling, balance, settings.patience)
    is_uncut, weights, success = Oracle.UNCUT_GRAPH in method.oracles(), {}, None
    task = task_of(scenario, is_uncut)
    trained = list(map(task.in_training, held))
    sizes = data[0].graph.x.shape[1], scenario.graph.classes
    ModelFactory(settings.backbone.plugin, *sizes, seed=0)()  # so that its imports are not timed

    start, watcher = time.perf_counter(), UpdateWatcher() if job.diagnostics else None
    simulation = Simulation(
        method, data, settings, job.row.seed, attackers=job.attackers, watch=watch, observer=watcher
    )
    if watcher:
        watcher.clients = simulation.clients
    true = [scenario.graph.true_labels[nodes] for nodes in trained]
    judge = DetectionScorer(simulation.data, true, job.attackers)
    metrics, is_personal, traffic = simulation.metrics, False, []
    while simulation.has_rounds_left and not scorer.has_ended:
        simulation.run_round()
        scored = simulation.scored_weights()
        is_personal |= not (is_uncut or simulation.is_one_model(scored))
        predict = partial(simulation.predict, scored)
        predictions = task.predictions(predict)
        if watcher:
            metrics.log(watcher.figures() | scorer.on_training_labels(predictions))
        if scorer.add(predictions, metrics.first_selectable):
            weights = weight_arrays(simulation, scored, is_personal) if job.save else {}
            success = _backdoor_success(job, partial(task.predictions, predict), scorer)
        traffic.append((simulation.up.bytes, simulation.down.bytes))
        verdict = judge.judge(metrics)
        metrics.log({name: value for name, value in verdict.items() if value is not None})
        metrics.close_round(simulation.rounds_done)
        if after_round:
            after_round(metrics, scorer)
    seconds = time.perf_counter() - start

    clients = client_figures(scenario, scorer)
    figures = score_columns(scorer) | verdict | judge.rankings(metrics)
    row = replace(
        job.row,
        status="diverged" if scorer.diverged else "ok",
        bytes_up=simulation.up.bytes,
        bytes_down=simulation.down.bytes,
        scored_model="personal" if is_personal or method.personal else "global",
        client_scores=_rounded(dict(zip(scenario.client_names, clients["score"], strict=True)), 3),
        class_recall=_rounded(dict(zip(scenario.class_names, scorer.recalls(), strict=True)), 3),
        versions={**(job.row.versions or {}), **_versions()},
        **_rounded(figures | {"seconds": seconds, "backdoor_success": success}),
    )
    up, down = map(list, zip(*traffic, strict=True))
    return Record(
        row=row,
        curves={
            **scorer.curves,
            "bytes_up": up[: scorer.rounds],
            "bytes_down": down[: scorer.rounds],
        },
        clients=clients,
        confusion=scorer.confusion(),
        diagnostics=metrics.series,
        saved=saved(scenario, trained, scorer, metrics, weights) if job.save else None,
    )


def _backdoor_success(
    job: Job, predictions: Callable[[Mark], list[Tensor]], scorer: Scorer
) -> float | None:
    if not job.settings.attack or (target := job.settings.attack.plugin.target()) is None:
        return None
    trigger, seed = job.settings.attack.plugin.trigger, job.row.seed
    return scorer.taken_for(
        target, predictions(lambda graph, rows: trigger(graph, rows, shared_secret(seed)))
    )


def _rounded(values: dict[str, float | None], digits: int = 6) -> dict[str, Any]:
    return {name: None if each is None else round(each, digits) for name, each in values.items()}


@cache
def _versions() -> dict[str, str]:
    found = {name: each.version for name in LIBRARIES for each in distributions(name=name)}
    # Only recent versions of torch can name the processor.
    facts = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    processor = facts.get("cpu_name") or platform.machine()
    return {"python": platform.python_version(), "processor": processor, **found}
