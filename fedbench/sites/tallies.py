"""Scores from counts, which sites can add up without showing a row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit, softmax

from ..data.arrays import Array
from ..evaluation.metrics import Metric, confusion

BINS, WIDEST = 1024, 16
"""Log-odds are counted in so many bins, from minus to plus so much."""
RANKINGS = ("auroc", "average_precision")


@dataclass(frozen=True, eq=False)
class Tally:
    confusion: Array
    histograms: Array
    """Classes by (other nodes, its own) by bins; without bins unless the metric ranks."""

    @classmethod
    def of(cls, logits: Array, y: Array, metric: Metric) -> Self:
        classes = logits.shape[1]
        histograms = np.zeros((classes, 2, BINS * (metric in RANKINGS)), np.int32)
        if histograms.size:
            odds = logit(softmax(logits.astype(float), axis=1)).clip(-WIDEST, WIDEST)
            bins = ((odds + WIDEST) / (2 * WIDEST) * (BINS - 1)).round().astype(int)
            np.add.at(histograms, (np.arange(classes), np.eye(classes, dtype=int)[y], bins), 1)
        return cls(confusion(y, logits.argmax(axis=1), classes), histograms)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.confusion + other.confusion, self.histograms + other.histograms)

    def recalls(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(100 * self.confusion.diagonal() / self.confusion.sum(axis=1))

    def score(self, metric: Metric) -> float | None:
        """As `evaluation.metrics` gives it from the rows, up to the width of a bin."""
        from sklearn.metrics import average_precision_score, roc_auc_score

        hits, actual = self.confusion.diagonal(), self.confusion.sum(axis=1)
        judged, occurrences = np.flatnonzero(actual), actual + self.confusion.sum(axis=0)
        if len(judged) < (2 if metric in RANKINGS else 1):
            return None
        if metric == "accuracy":
            return float(100 * hits.sum() / actual.sum())
        if metric == "macro_f1":
            return float(200 * (hits[occurrences > 0] / occurrences[occurrences > 0]).mean())
        measure = roc_auc_score
        if metric == "average_precision":
            measure, judged = average_precision_score, judged[judged != actual.argmax()]
        is_own, places = np.repeat([0, 1], BINS), np.tile(np.arange(BINS), 2)
        counts = (self.histograms[label].ravel() for label in judged)
        found = [measure(is_own[n > 0], places[n > 0], sample_weight=n[n > 0]) for n in counts]
        return float(100 * np.mean(found))
