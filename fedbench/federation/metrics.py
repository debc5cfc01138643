"""Scores, in percent. An empty set of nodes has none."""

import numpy as np

from ..graphs.arrays import Array
from ..graphs.dataset import Metric


def confusion(true: Array, predicted: Array, classes: int) -> Array:
    """Counts, with a row for each true class and a column for each predicted one."""
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def accuracy(counts: Array) -> float:
    return float(100 * counts.trace() / counts.sum())


def macro_f1(counts: Array) -> float:
    """The mean F1 over the classes that occur or are predicted."""
    occurrences = counts.sum(axis=0) + counts.sum(axis=1)
    seen = occurrences > 0
    return float(100 * np.mean(2 * counts.diagonal()[seen] / occurrences[seen]))


def auroc(true: Array, logits: Array) -> float | None:
    """Each class that occurs against the rest, averaged."""
    from scipy.special import log_softmax
    from sklearn.metrics import roc_auc_score

    present = np.unique(true)
    if len(present) < 2:
        return None
    scores = log_softmax(logits.astype(np.float64), axis=1)
    return float(100 * np.mean([roc_auc_score(true == c, scores[:, c]) for c in present]))


def measure(true: Array, logits: Array, headline: Metric) -> dict[Metric, float | None]:
    """Accuracy, macro-F1 and, if it is another, the headline metric."""
    scores: dict[Metric, float | None] = {"accuracy": None, "macro_f1": None, headline: None}
    if len(true):
        counts = confusion(true, logits.argmax(axis=1), logits.shape[1])
        scores["accuracy"], scores["macro_f1"] = accuracy(counts), macro_f1(counts)
        if headline == "auroc":
            scores["auroc"] = auroc(true, logits)
    return scores
