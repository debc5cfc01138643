import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fedbench.reports.statistics import Difference, paired, ranks, significant


@given(st.integers(0, 999), st.integers(2, 12))
def test_the_paired_test_is_scipys(seed, pairs):
    a, b = np.random.default_rng(seed).normal(70, 3, (2, pairs))
    ours = paired(dict(enumerate(a)) | {99: 0.0}, dict(reversed(list(enumerate(b)))))
    theirs = stats.ttest_rel(a, b)
    assert (ours.mean, ours.pairs, ours.p) == pytest.approx(((a - b).mean(), pairs, theirs.pvalue))
    assert ours.interval == pytest.approx(tuple(theirs.confidence_interval()))


def test_one_seed_gives_no_interval_and_equal_runs_no_significance():
    assert paired({0: 3.0}, {0: 1.0}) == Difference(2, 1)
    assert paired({0: 3.0}, {1: 1.0}) is None
    assert paired({0: 3.0, 1: 4.0}, {0: 3.0, 1: 4.0}) == Difference(0, 2, (0, 0), 1)


@pytest.mark.parametrize(
    ("ps", "passed"),
    [((0.016, 0.024, 0.049), "abc"), ((0.016, 0.026, 0.03), "a"), ((0.017, 0.018, 0.019), "")],
)
def test_holm_steps_down_and_stops_at_the_first_failure(ps, passed):
    differences = {name: Difference(1, 5, p=p) for name, p in zip("abc", ps, strict=True)}
    assert significant(differences | {"four seeds": Difference(1, 4, p=1e-9)}) == set(passed)


@given(st.lists(st.integers(0, 5), max_size=8))
def test_ranks_are_scipys(scores):
    assert list(ranks(dict(enumerate(scores))).values()) == list(stats.rankdata(-np.array(scores)))
