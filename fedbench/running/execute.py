"""One run, from its data to its record."""

import platform
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from statistics import pstdev
from typing import Any

from ..data.splits import Role
from ..evaluation.detection import FlagJudge
from ..evaluation.export import saved, weight_arrays
from ..evaluation.holdings import hand_out, held_nodes
from ..evaluation.scoring import Scorer
from ..federation.journal import Journal
from ..federation.method import Oracle
from ..federation.simulation import Federation, one_thread
from ..planning.job import Job
from ..plugins.faults import explain
from ..plugins.fingerprint import ENGINE
from ..plugins.registry import DISTRIBUTION
from ..results.record import Record
from .devices import default_device
from .stopwatch import Stopwatch

LIBRARIES = (DISTRIBUTION, "numpy", "scikit-learn", "scikit-network", "scipy", "torch")


def attempt(job: Job) -> Record:
    """A record whatever happens: an error in the method becomes a failed run."""
    try:
        return execute(job)
    except (Exception, SystemExit) as error:
        return job.failure(explain(error), traceback.format_exc())


def execute(job: Job, after_round: Callable[[Journal, Scorer], None] | None = None) -> Record:
    with one_thread(), default_device(job.device):
        return _execute(job, after_round)


def _execute(job: Job, after_round: Callable[[Journal, Scorer], None] | None) -> Record:
    scenario, method, training = job.scenario, job.method.plugin, job.training
    held = held_nodes(scenario, method.oracles())
    holdings = hand_out(scenario, method.oracles())
    scorer = Scorer(scenario, held, job.settings.metric, job.settings.pooling)
    judge = FlagJudge(scenario, held)
    is_uncut, weights = Oracle.UNCUT_GRAPH in method.oracles(), {}
    with Stopwatch() as watch:
        federation = Federation(method, holdings, job.backbone.plugin, training, job.row.seed)
        journal, is_personal = federation.journal, False
        while federation.rounds_done < training.rounds and not scorer.diverged:
            federation.run_round()
            scored = federation.scored_weights()
            is_personal |= not (is_uncut or federation.is_one_model(scored))
            if scorer.add(federation.predict(scored), journal.first_selectable) and job.save:
                weights = weight_arrays(federation, scored, is_personal)
            verdict = judge.judge(journal)
            journal.log({name: value for name, value in verdict.items() if value is not None})
            journal.close_round(federation.rounds_done)
            if after_round:
                after_round(journal, scorer)

    client_scores = scorer.client_scores()
    row = replace(
        job.row,
        status="diverged" if scorer.diverged else "ok",
        bytes_up=federation.up.bytes,
        bytes_down=federation.down.bytes,
        scored_model="personal" if is_personal else "global",
        client_scores=_rounded(dict(zip(scenario.client_names, client_scores, strict=True)), 3),
        versions=_versions() | {"device": job.device},
        **_rounded(_scores(scorer, client_scores) | verdict | {"seconds": watch.seconds}),
    )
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
        saved=saved(scenario, held, scorer, journal, weights) if job.save else None,
    )


def _scores(scorer: Scorer, client_scores: list[float | None]) -> dict[str, float | None]:
    metric, chosen = scorer.metric, scorer.selected("val", scorer.metric)
    known = [score for score in client_scores if score is not None]
    scores = {
        "round": None if chosen is None else chosen + 1,
        "val_score": scorer.score("val", metric, on="val"),
        "val_score_clean": scorer.score("val", metric, on="clean_val"),
        "val_accuracy": scorer.score("val", "accuracy", on="val"),
        "val_macro_f1": scorer.score("val", "macro_f1", on="val"),
        "worst_client": min(known, default=None),
        "client_spread": pstdev(known) if known else None,
        "majority_score": scorer.majority_score(),
        "client_majority_score": scorer.majority_score(by_client=True),
    }
    for column, each in (("score", metric), ("accuracy", "accuracy"), ("macro_f1", "macro_f1")):
        scores[column] = scorer.score("val", each)
        scores[f"{column}_clean_val"] = scorer.score("clean_val", each)
        scores[f"{column}_last"] = scorer.score("last", each)
    return scores


def _rounded(values: dict[str, float | None], digits: int = 6) -> dict[str, Any]:
    return {name: None if each is None else round(each, digits) for name, each in values.items()}


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES}
    return {"engine": str(ENGINE), "python": platform.python_version(), **libraries}
