"""How well a method's flags match the real noise. The method never learns the answer."""

from collections.abc import Sequence

import numpy as np

from ..data.arrays import Array
from ..data.scenario import Scenario
from ..data.splits import Role
from ..federation.journal import Journal


class FlagJudge:
    """A client counts as noisy if any of its training labels is wrong."""

    def __init__(self, scenario: Scenario, held: Sequence[Array]) -> None:
        wrong = scenario.observed != scenario.graph.true_labels
        wrong &= scenario.layout.roles == Role.TRAIN
        self._wrong = [wrong[nodes] for nodes in held]
        self._wrong_counts = np.array([mask.sum() for mask in self._wrong])

    def judge(self, journal: Journal) -> dict[str, float | None]:
        """Precision and recall of the flags as they stand, in percent."""
        verdict: dict[str, float | None] = {}
        if journal.flagged_clients is not None:
            noisy = set(np.flatnonzero(self._wrong_counts).tolist())
            hits = len(journal.flagged_clients & noisy)
            verdict["client_flag_precision"] = _percent(hits, len(journal.flagged_clients))
            verdict["client_flag_recall"] = _percent(hits, len(noisy))
        if flagged := journal.flagged_nodes:
            hits = sum(int(self._wrong[client][nodes].sum()) for client, nodes in flagged.items())
            verdict["node_flag_precision"] = _percent(hits, sum(map(len, flagged.values())))
            verdict["node_flag_recall"] = _percent(hits, int(self._wrong_counts.sum()))
        return verdict


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
