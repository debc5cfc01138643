"""Selects the round from the sites' tallies, and makes the run's row."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ..evaluation.metrics import Metric
from .tallies import Tally

Tallies = Sequence[Sequence[Tally]]
"""One site's: for each offset, on validation and on test nodes."""


class Selection:
    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self.curves: dict[str, list[float | None]] = defaultdict(list)
        self.best: int | None = None
        self.diverged = False

    def add(self, sites: Sequence[Tallies | None], first_selectable: int) -> int | None:
        """One more round. If it is the best so far, returns the number of its offset."""
        whole = [each for each in sites if each is not None]
        self.diverged |= len(whole) < len(sites)
        if self.diverged:
            return None
        totals = [
            [reduce(add, part) for part in zip(*each, strict=True)]
            for each in zip(*whole, strict=True)
        ]
        offset = int(np.argmax([np.nansum(val.recalls()) for val, _ in totals]))
        metrics: list[Metric] = [self._metric, "accuracy", "macro_f1"]
        for name, tally in zip(("val", "test"), totals[offset], strict=True):
            for metric in dict.fromkeys(metrics):
                self.curves[f"{name}_{metric}"].append(tally.score(metric))
        scores = self.curves[f"val_{self._metric}"]
        earlier = [score for score in scores[first_selectable:-1] if score is not None]
        if scores[-1] is not None and earlier and scores[-1] <= max(earlier):
            return None
        self.best, self._tested = len(scores) - 1, [each[offset][1] for each in whole]
        return offset

    def columns(self, sites: Sequence[str], classes: Sequence[str]) -> dict[str, Any]:
        """Under their names in `results.record.Row`."""
        if self.best is None:
            return {}
        test, recalls = self.curves[f"test_{self._metric}"], reduce(add, self._tested).recalls()
        return {
            "round": self.best + 1,
            "score": test[self.best],
            "score_last": None if self.diverged else test[-1],
            "val_score": self.curves[f"val_{self._metric}"][self.best],
            "client_scores": {
                n: t.score(self._metric) for n, t in zip(sites, self._tested, strict=True)
            },
            "class_recall": {
                n: None if np.isnan(r) else float(r) for n, r in zip(classes, recalls, strict=True)
            },
        }
