"""Paired comparisons over seeds."""

import math
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from statistics import fmean, stdev

from scipy import stats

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
    with warnings.catch_warnings(action="ignore"):  # SciPy warns if all gaps are equal
        test = stats.ttest_1samp(gaps, 0)
        low, high = map(float, test.confidence_interval(1 - LEVEL))
    return Difference(fmean(gaps), len(gaps), (low, high), float(test.pvalue) if any(gaps) else 1)


def margin(values: Collection[float]) -> float:
    """Half the width of the mean's 95% interval; 0 for a single value."""
    if len(values) < 2:
        return 0
    return stdev(values) / math.sqrt(len(values)) * _quantile(len(values) - 1)


@cache
def _quantile(freedom: int) -> float:
    return float(stats.t.isf(LEVEL / 2, freedom))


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
    places = stats.rankdata([-round(mean, 8) for mean in means.values()])
    return dict(zip(means, places.tolist(), strict=True))
