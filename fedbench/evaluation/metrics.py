"""Scores, in percent, for each of several groups of nodes. An empty group has NaN."""

from typing import Literal

import numpy as np

from ..data.arrays import Array

Metric = Literal["accuracy", "macro_f1", "auroc"]


def confusion(true: Array, predicted: Array, classes: int) -> Array:
    """Counts, with a row for each true class and a column for each predicted one."""
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def measure(
    true: Array, logits: Array, headline: Metric, group: Array, groups: int
) -> dict[Metric, Array]:
    """Accuracy, macro-F1 and, if it is another, the headline metric. `group` numbers each row."""
    classes, predicted = logits.shape[1], logits.argmax(axis=1)

    def count(labels: Array, weights: Array | None = None) -> Array:
        counts = np.bincount(group * classes + labels, weights, groups * classes)
        return counts.reshape(groups, classes)

    hits, actual = count(true, true == predicted), count(true)
    # Macro-F1 is the mean over the classes that occur or are predicted.
    occurrences = actual + count(predicted)
    f1 = 2 * hits / occurrences.clip(min=1)
    with np.errstate(invalid="ignore"):
        scores: dict[Metric, Array] = {
            "accuracy": 100 * hits.sum(axis=1) / actual.sum(axis=1),
            "macro_f1": 100 * f1.sum(axis=1) / (occurrences > 0).sum(axis=1),
        }
    if headline == "auroc":
        members = (group == each for each in range(groups))
        scores["auroc"] = np.array([_auroc(true[rows], logits[rows]) for rows in members])
    return scores


def _auroc(true: Array, logits: Array) -> float:
    """Each class that occurs against the rest, averaged."""
    from scipy.special import log_softmax
    from sklearn.metrics import roc_auc_score

    present = np.unique(true)
    if len(present) < 2:
        return np.nan
    scores = log_softmax(logits.astype(np.float64), axis=1)
    return float(100 * np.mean([roc_auc_score(true == c, scores[:, c]) for c in present]))
