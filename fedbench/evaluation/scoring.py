"""Scores each round's predictions, and selects rounds without looking at test labels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ..data.arrays import Array
from ..data.scenario import Scenario
from ..data.splits import Role
from .metrics import Metric, confusion, measure, recalls

Rule = Literal["val", "clean_val", "last"]
"""The best round on the observed validation labels, the best on the true ones, or the last."""
Pooling = Literal["nodes", "clients"]
"""One score over all nodes, or the plain mean of the scores of the clients that have one."""


PRIOR_SHARES = (1, 0.5, 0)


class Scorer:
    """Works on rows: the nodes of all clients in a line, a shared node once for each holder."""

    def __init__(
        self,
        scenario: Scenario,
        held: Sequence[Array],
        metric: Metric,
        pooling: Pooling = "nodes",
        balance: bool = False,
        patience: int = 0,
    ) -> None:
        self.metric, self._patience = metric, patience
        self.curves: dict[str, list[float | None]] = defaultdict(list)
        """By round, under `<val|clean_val|test>_<metric>`."""
        self.diverged = False
        self.logits: Array | None = None
        """Of every row, at the round that the headline rule selects."""
        self.offset: Array | None = None
        parts = scenario.layout.parts
        self.nodes = np.concatenate(parts)
        self.clients = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        self._held, self._client_count = held, len(parts)
        self._groups = self.clients if pooling == "clients" else np.zeros_like(self.clients)
        self._classes = scenario.graph.classes
        self._true, self._observed = (
            scenario.graph.true_labels[self.nodes],
            scenario.observed[self.nodes],
        )
        roles = scenario.layout.roles[self.nodes]
        roles[np.isin(self.clients, scenario.liars) & (roles != Role.TRAIN)] = Role.UNUSED
        self._train, self._val, self._test = (
            np.flatnonzero(roles == role) for role in (Role.TRAIN, Role.VAL, Role.TEST)
        )
        counts = np.bincount(self._observed[self._train], minlength=self._classes)
        self._log_prior = np.log(counts + 1, dtype=np.float32) if balance else None
        self.rounds = 0
        self._first = 0

    def add(self, predictions: Sequence[Tensor], first_selectable: int = 0) -> bool:
        """Scores one more round, and says whether the headline rule now selects it."""
        logits = self._rows(predictions)
        if not np.isfinite(logits).all():
            self.diverged = True
            return False
        offset = self._offset(logits)
        logits = logits if offset is None else logits + offset
        val, test = logits[self._val], logits[self._test]
        for name, labels, rows, outputs in (
            ("val", self._observed, self._val, val),
            ("clean_val", self._true, self._val, val),
            ("test", self._true, self._test, test),
        ):
            for metric, score in self._measure(labels, rows, outputs).items():
                self.curves[f"{name}_{metric}"].append(score)
        self._first = first_selectable
        self.rounds += 1
        is_selected = self.selected("val", self.metric) == self.rounds - 1
        if is_selected:
            self.logits, self.offset = logits, offset
        return is_selected

    @property
    def has_ended(self) -> bool:
        """By divergence, or since the validation score has not risen for `patience` rounds."""
        best = self.selected("val", self.metric) if self._patience else None
        return self.diverged or (best is not None and self.rounds - 1 - best >= self._patience)

    def selected(self, rule: Rule, metric: Metric) -> int | None:
        """The round, from 0; the earliest on a tie, and the latest without validation nodes."""
        if self.rounds == 0 or (rule == "last" and (self.diverged or self._patience)):
            return None
        if rule == "last" or self.curves[f"{rule}_{metric}"][-1] is None:
            return self.rounds - 1
        candidates = np.array(self.curves[f"{rule}_{metric}"][self._first :])
        return self._first + int(candidates.argmax())

    def score(self, rule: Rule, metric: Metric, on: str = "test") -> float | None:
        chosen = self.selected(rule, metric)
        return None if chosen is None else self.curves[f"{on}_{metric}"][chosen]

    def client_scores(self) -> list[float | None]:
        """Each client's test score at the selected round."""
        if self.logits is None:
            return [None] * self._client_count
        true, logits, clients = (
            part[self._test] for part in (self._true, self.logits, self.clients)
        )
        scores = measure(true, logits, self.metric, clients, self._client_count)[self.metric]
        return [None if np.isnan(score) else float(score) for score in scores]

    def recalls(self) -> list[float | None]:
        """Of each class's test nodes, at the selected round."""
        if self.logits is None:
            return [None] * self._classes
        predicted = self.logits[self._test].argmax(axis=1)
        found = recalls(self._true[self._test], predicted, self._classes)
        return [None if np.isnan(each) else float(each) for each in found]

    def confusion(self) -> list[list[int]]:
        """Of the test nodes at the selected round."""
        if self.logits is None:
            return []
        predicted = self.logits[self._test].argmax(axis=1)
        return list(confusion(self._true[self._test], predicted, self._classes).tolist())

    def taken_for(self, target: int, predictions: Sequence[Tensor]) -> float | None:
        """The share of the other classes' test nodes that are predicted as `target`."""
        logits = self._rows(predictions) + (0 if self.offset is None else self.offset)
        others = self._test[self._true[self._test] != target]
        return (
            100 * float((logits[others].argmax(axis=1) == target).mean()) if len(others) else None
        )

    def majority_score(self, by_client: bool = False) -> float | None:
        """The test score of always guessing the training nodes' commonest true class.

        With `by_client`, each client that has training nodes guesses the commonest of its own.
        """
        counts = np.zeros((self._client_count, self._classes))
        np.add.at(counts, (self.clients[self._train], self._true[self._train]), 1)
        uses_own = counts.any(axis=1) & by_client
        commonest = np.where(uses_own, counts.argmax(axis=1), counts.sum(axis=0).argmax())
        guesses = np.zeros((len(self._test), self._classes))
        guesses[np.arange(len(guesses)), commonest[self.clients[self._test]]] = 1
        return self._measure(self._true, self._test, guesses)[self.metric]

    def _offset(self, logits: Array) -> Array | None:
        """Less the training labels' log prior, which makes all classes equally likely at first.

        A method may have allowed for rare classes itself, so validation says how much to take off.
        """
        if self._log_prior is None:
            return None

        def mean_recall(offset: Array) -> float:
            predicted = (logits[self._val] + offset).argmax(axis=1)
            return float(np.nansum(recalls(self._observed[self._val], predicted, self._classes)))

        return max((-share * self._log_prior for share in PRIOR_SHARES), key=mean_recall)

    def _measure(self, labels: Array, rows: Array, logits: Array) -> dict[Metric, float | None]:
        groups = self._groups[-1] + 1
        scores = measure(labels[rows], logits, self.metric, self._groups[rows], groups)
        known = {metric: each[~np.isnan(each)] for metric, each in scores.items()}
        return {metric: float(each.mean()) if len(each) else None for metric, each in known.items()}

    def _rows(self, predictions: Sequence[Tensor]) -> Array:
        own = []
        for logits, nodes in zip(predictions, self._held, strict=True):
            if not isinstance(logits, Tensor):
                raise TypeError(f"`predict` must return a tensor, not {type(logits).__name__}")
            own.append(logits[: len(nodes)])
            if own[-1].shape != (len(nodes), self._classes):
                raise ValueError(
                    f"predict returned shape {tuple(logits.shape)} on a client with "
                    f"{len(nodes)} nodes and {self._classes} classes"
                )
        rows = torch.cat(own).numpy(force=True)
        # One holder of the uncut graph is still scored on every client's nodes.
        return rows[np.searchsorted(self._held[0], self.nodes)] if len(self._held) == 1 else rows
