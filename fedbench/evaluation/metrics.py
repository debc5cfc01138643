"""Scores, in percent, for each of several groups of nodes. An empty group has NaN."""

from typing import Literal

import numpy as np

from ..data.arrays import Array

Metric = Literal["accuracy", "macro_f1", "auroc", "average_precision"]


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
    if headline not in scores:
        commonest = np.bincount(true, minlength=1).argmax()
        members = (group == each for each in range(groups))
        scores[headline] = np.array(
            [_of_ranking(headline, true[rows], logits[rows], commonest) for rows in members]
        )
    return scores


def _of_ranking(metric: Metric, true: Array, logits: Array, commonest: np.intp) -> float:
    """Each class that occurs against the rest, averaged.

    Average precision leaves out the commonest class, for which guessing would score well.
    """
    from scipy.special import log_softmax
    from sklearn.metrics import average_precision_score, roc_auc_score

    judged = np.unique(true)
    if len(judged) < 2:
        return np.nan
    score = roc_auc_score
    if metric == "average_precision":
        score, judged = average_precision_score, judged[judged != commonest]
    chances = log_softmax(logits.astype(np.float64), axis=1)
    return float(100 * np.mean([score(true == c, chances[:, c]) for c in judged]))


def recalls(true: Array, predicted: Array, classes: int) -> Array:
    """The share of each class that is found; NaN for one that does not occur."""
    found = np.bincount(true, true == predicted, classes)
    with np.errstate(invalid="ignore"):
        return np.asarray(100 * found / np.bincount(true, minlength=classes))
