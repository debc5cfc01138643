"""How well a method's flags match what is wrong. The method never learns the answer."""

from collections.abc import Sequence

import numpy as np

from ..data.arrays import Array
from ..federation.client_data import ClientData
from ..federation.metrics_logger import MetricsLogger


class DetectionScorer:
    """A client is bad if it is malicious, or if any of its training labels is wrong."""

    def __init__(
        self, holdings: Sequence[ClientData], true: Sequence[Array], attackers: Sequence[int] = ()
    ) -> None:
        """`true` holds the right label of each row of each holding."""
        self._training = [each.labels.nodes.numpy(force=True).copy() for each in holdings]
        self._wrong = [np.zeros(len(labels), bool) for labels in true]
        for wrong, rows, labels, each in zip(
            self._wrong, self._training, true, holdings, strict=True
        ):
            wrong[rows] = each.labels.y.numpy(force=True) != labels[rows]
        self._wrong_count = sum(int(wrong.sum()) for wrong in self._wrong)
        self._bad = {k for k, wrong in enumerate(self._wrong) if wrong.any()} | set(attackers)

    def judge(self, metrics: MetricsLogger) -> dict[str, float | None]:
        """Precision, recall and F1 of the flags as they stand, in percent."""
        verdict: dict[str, float | None] = {}
        if (clients := metrics.flagged_clients) is not None:
            verdict |= _scores("client", len(clients & self._bad), len(clients), len(self._bad))
        if flagged := metrics.flagged_nodes:
            hits = sum(int(self._wrong[client][nodes].sum()) for client, nodes in flagged.items())
            verdict |= _scores("node", hits, sum(map(len, flagged.values())), self._wrong_count)
        return verdict

    def rankings(self, metrics: MetricsLogger) -> dict[str, float | None]:
        """The average precision of the method's doubts. What it never judged comes last."""
        verdict: dict[str, float | None] = {}
        if (flagged := metrics.flagged_clients) is not None:
            doubts = metrics.client_doubts or dict.fromkeys(flagged, 1.0)
            able = [k for k, rows in enumerate(self._training) if len(rows)]
            verdict["client_flag_ap"] = _average_precision(
                np.isin(able, list(self._bad)), np.array([doubts.get(k, -np.inf) for k in able])
            )
        if metrics.node_doubts:
            by_row = [np.full(len(wrong), -np.inf) for wrong in self._wrong]
            for client, (nodes, values) in metrics.node_doubts.items():
                by_row[client][nodes.numpy(force=True)] = values.numpy(force=True)
            verdict["node_flag_ap"] = _average_precision(*map(self._trained, (self._wrong, by_row)))
        return verdict

    def _trained(self, values: Sequence[Array]) -> Array:
        return np.concatenate([v[rows] for v, rows in zip(values, self._training, strict=True)])


def _scores(kind: str, hits: int, flagged: int, bad: int) -> dict[str, float | None]:
    return {
        f"{kind}_flag_precision": 100 * hits / flagged if flagged else None,
        f"{kind}_flag_recall": 100 * hits / bad if bad else None,
        f"{kind}_flag_f1": 200 * hits / (flagged + bad) if bad else None,
    }


def _average_precision(is_bad: Array, doubts: Array) -> float | None:
    from sklearn.metrics import average_precision_score

    places = np.unique(doubts, return_inverse=True)[1]  # since some are not finite
    return 100 * float(average_precision_score(is_bad, places)) if is_bad.any() else None
