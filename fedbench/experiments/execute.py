"""One run, from its data to its record."""

import platform
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from statistics import pstdev
from typing import Any

import torch

from ..federation.flags import FlagJudge
from ..federation.holdings import hand_out, held_nodes
from ..federation.journal import Journal
from ..federation.method import Oracle
from ..federation.scoring import Scorer
from ..federation.simulation import Federation, one_thread
from ..federation.weights import Weights
from ..graphs.arrays import Array, array_digest
from ..graphs.splits import Role
from ..reports.board import ORACLE
from ..results.record import Record, Row
from ..results.saved import Saved
from ..specs.faults import explain
from ..specs.fingerprint import ENGINE
from ..specs.registry import DISTRIBUTION
from .plan import Job
from .stopwatch import Stopwatch

LIBRARIES = (DISTRIBUTION, "numpy", "POT", "scikit-learn", "scikit-network", "scipy", "torch")


def attempt(job: Job) -> Record:
    """A record whatever happens: an error in the method becomes a failed run."""
    try:
        return execute(job)
    except (Exception, SystemExit) as error:
        return failure(job, explain(error), traceback.format_exc())


def failure(job: Job, error: str, trace: str | None = None) -> Record:
    return Record(row=replace(_blank_row(job), error=error), traceback=trace, versions=_versions())


def execute(job: Job, after_round: Callable[[Journal, Scorer], None] | None = None) -> Record:
    run, scenario, method = job.run, job.scenario, job.run.method.plugin
    training = run.setup.settings.training
    held = held_nodes(scenario, method.oracles())
    holdings = hand_out(scenario, method.oracles())
    scorer, judge = (
        Scorer(scenario, held, run.setup.settings.metric, run.setup.settings.pooling),
        FlagJudge(scenario, held),
    )
    is_uncut, weights = Oracle.UNCUT_GRAPH in method.oracles(), {}
    with one_thread(), Stopwatch() as watch:
        federation = Federation(method, holdings, run.setup.backbone.plugin, training, run.seed)
        journal, is_personal = federation.journal, False
        while federation.rounds_done < training.rounds and not scorer.diverged:
            federation.run_round()
            scored = federation.scored_weights()
            is_personal |= not (is_uncut or federation.is_one_model(scored))
            if scorer.add(federation.predict(scored), journal.first_selectable) and job.save:
                weights = _weight_arrays(federation, scored, is_personal)
            verdict = judge.judge(journal)
            journal.log({name: value for name, value in verdict.items() if value is not None})
            journal.close_round(federation.rounds_done)
            if after_round:
                after_round(journal, scorer)

    client_scores = scorer.client_scores()
    row = replace(
        _blank_row(job),
        status="diverged" if scorer.diverged else "ok",
        bytes_up=federation.up.bytes,
        bytes_down=federation.down.bytes,
        scored_model="personal" if is_personal else "global",
        **_rounded(_scores(scorer, client_scores) | verdict | {"seconds": watch.seconds}),
    )
    saved = None
    if job.save and scorer.logits is not None:
        probabilities = torch.from_numpy(scorer.logits).softmax(dim=1).numpy()
        saved = Saved(scenario.graph.ids[scorer.nodes], scorer.clients, probabilities, weights)
    parts, roles = scenario.layout.parts, scenario.layout.roles
    return Record(
        row=row,
        curves=dict(scorer.curves),
        clients={
            "score": client_scores,
            "nodes": [len(nodes) for nodes in parts],
            "train_nodes": [int((roles[nodes] == Role.TRAIN).sum()) for nodes in parts],
            "test_nodes": [int((roles[nodes] == Role.TEST).sum()) for nodes in parts],
            "noise_rate": [scenario.noise_rate(nodes) for nodes in parts],
        },
        confusion=scorer.confusion(),
        diagnostics=journal.series,
        versions=_versions(),
        saved=saved,
    )


def _weight_arrays(
    federation: Federation, scored: Sequence[Weights | None], is_personal: bool
) -> dict[str, Array]:
    owners = list(zip(federation.clients, scored, strict=True))
    return {
        f"{client.id}/{name}" if is_personal else name: tensor.numpy(force=True).copy()
        for client, weights in (owners if is_personal else owners[:1])
        for name, tensor in federation.completed(client, weights).items()
    }


def _scores(scorer: Scorer, client_scores: list[float | None]) -> dict[str, float | None]:
    metric, chosen = scorer.metric, scorer.selected("val", scorer.metric)
    known = [score for score in client_scores if score is not None]
    scores = {
        "round": None if chosen is None else chosen + 1,
        "val_score": scorer.score("val", metric, on="val"),
        "val_score_clean": scorer.score("val", metric, on="clean_val"),
        "worst_client": min(known, default=None),
        "client_spread": pstdev(known) if known else None,
        "majority_score": scorer.majority_score(),
    }
    for column, each in (("score", metric), ("accuracy", "accuracy"), ("macro_f1", "macro_f1")):
        scores[column] = scorer.score("val", each)
        scores[f"{column}_clean_val"] = scorer.score("clean_val", each)
        scores[f"{column}_last"] = scorer.score("last", each)
    return scores


def _rounded(values: dict[str, float | None]) -> dict[str, Any]:
    return {name: None if value is None else round(value, 6) for name, value in values.items()}


def _blank_row(job: Job) -> Row:
    run, scenario, method = job.run, job.scenario, job.run.method.plugin
    return Row(
        dataset=run.setup.dataset.item,
        protocol=run.setup.protocol,
        clients=run.clients,
        noise=run.noise.item,
        method=run.method.item,
        seed=run.seed,
        status="failed",
        metric=run.setup.settings.metric,
        marks=[*method.marks, *([ORACLE] if method.oracles() else [])],
        hidden_classes=scenario.noise.hides_classes(),
        settings=run.settings,
        parameters=run.parameters,
        key=run.key,
        fingerprint=run.fingerprint,
        setting_fingerprint=run.setting_fingerprint,
        data_hash=run.data_hash,
        partition_hash=scenario.layout.digest,
        noise_hash=array_digest(scenario.observed),
        **_rounded({"noise_rate": scenario.noise_rate()}),
    )


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES}
    return {"engine": str(ENGINE), "python": platform.python_version(), **libraries}
