"""Paired comparisons over seeds."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy.special import stdtr, stdtrit

LEVEL = 0.05
FEWEST_SEEDS_FOR_A_TEST = 5


@dataclass(frozen=True)
class Difference:
    """A mean difference, with Student's two-sided interval and p-value from two pairs up."""

    mean: float
    pairs: int
    interval: tuple[float, float] | None = None
    p: float | None = None


def paired(scores: Mapping[int, float], baseline: Mapping[int, float]) -> Difference | None:
    """Compares on the seeds that both have."""
    gaps = [score - baseline[seed] for seed, score in scores.items() if seed in baseline]
    if len(gaps) < 2:
        return Difference(gaps[0], 1) if gaps else None
    mean, error, freedom = fmean(gaps), stdev(gaps) / math.sqrt(len(gaps)), len(gaps) - 1
    p = 2 * float(stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
    return Difference(mean, len(gaps), (mean - margin(gaps), mean + margin(gaps)), p)


def margin(values: Collection[float]) -> float:
    """Half the width of the mean's 95% interval; 0 for a single value."""
    if len(values) < 2:
        return 0
    return stdev(values) / math.sqrt(len(values)) * float(stdtrit(len(values) - 1, 1 - LEVEL / 2))


def significant(differences: Mapping[str, Difference]) -> set[str]:
    """Those that hold after Holm's correction, among all that have enough seeds."""
    tested = sorted(
        (difference.p, name)
        for name, difference in differences.items()
        if difference.p is not None and difference.pairs >= FEWEST_SEEDS_FOR_A_TEST
    )
    passed = set()
    for index, (p, name) in enumerate(tested):
        if p > LEVEL / (len(tested) - index):
            break
        passed.add(name)
    return passed


def ranks(means: Mapping[str, float]) -> dict[str, float]:
    """1 for the highest. Equal scores share the mean of their places."""
    values = [round(mean, 8) for mean in means.values()]
    return {
        name: sum(other > value for other in values) + (1 + values.count(value)) / 2
        for name, value in zip(means, values, strict=True)
    }
