"""What a finished run's record says of its scores and its clients."""

from statistics import pstdev
from typing import Any

from ..data.scenario import Scenario
from ..data.splits import Role
from .scoring import Scorer


def score_columns(scorer: Scorer) -> dict[str, float | None]:
    """Under their names in `results.record.Row`."""
    metric, chosen = scorer.metric, scorer.selected("val", scorer.metric)
    known = [score for score in scorer.client_scores() if score is not None]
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


def client_figures(scenario: Scenario, scorer: Scorer) -> dict[str, list[Any]]:
    parts, roles = scenario.layout.parts, scenario.layout.roles
    return {
        "score": scorer.client_scores(),
        "nodes": [len(nodes) for nodes in parts],
        "train_nodes": [int((roles[nodes] == Role.TRAIN).sum()) for nodes in parts],
        "test_nodes": [int((roles[nodes] == Role.TEST).sum()) for nodes in parts],
        "noise_rate": [scenario.noise_rate(nodes) for nodes in parts],
    }
