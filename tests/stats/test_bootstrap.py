import tracemalloc

import numpy as np
import pytest
from scipy import stats

from dasbench.stats.bootstrap import RESAMPLES, SEED, Estimate, estimate, resampled_sums


def mean_of(numbers):
    column = np.array(numbers, dtype=float)[:, None]
    (sums,) = resampled_sums([column])
    return estimate(column.mean(), sums[:, 0] / len(column), len(column))


def test_equals_scipys_percentile_bootstrap():
    numbers = np.random.default_rng(1).exponential(size=301)
    expected = stats.bootstrap(
        (numbers,), np.mean, n_resamples=RESAMPLES, method="percentile", rng=np.random.default_rng(SEED)
    ).confidence_interval
    found = mean_of(numbers)
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-9)


def test_the_value_is_the_plain_mean():
    assert mean_of([0.1, 0.2, 0.25, 0.9, 0.33, 0.47, 0.05]).value == pytest.approx(0.3286, abs=5e-5)


def test_separate_calls_are_paired():
    baseline = np.array([[0.1, 0.3, 0.5, 0.7, 0.9, 0.2, 0.4, 0.6]]).T
    drops = np.array([[0.01, 0.03, 0.02, 0.02, 0.01, 0.03, 0.02, 0.02]]).T
    (before,), (after,) = resampled_sums([baseline]), resampled_sums([baseline - drops])
    found = estimate(0.02, (before - after)[:, 0] / 8, 8)
    assert (found.low, found.high) == pytest.approx((0.015, 0.025))


@pytest.mark.parametrize("chunk_cells", [1, 3500, 10**7])
def test_chunks_and_other_tables_change_no_bit(chunk_cells):
    table = np.random.default_rng(2).normal(size=(500, 7)) * 10.0 ** np.arange(-3, 4)
    _, found = resampled_sums([np.ones((500, 2)), table], chunk_cells=chunk_cells)
    assert found.tobytes() == resampled_sums([table])[0].tobytes()


@pytest.mark.parametrize("number", [0, 100 / 3])
def test_constant_data(number):
    found = mean_of([number] * 5)
    assert found.low == found.value == found.high == pytest.approx(number)


def test_what_is_undefined_is_none():
    assert mean_of([4]) == Estimate(4, None, None)
    assert estimate(np.nan, np.ones(100), 5) == Estimate(None, None, None)
    assert estimate(1.0, np.array([1.0, 1.0, np.nan] * 30), 5) == Estimate(1, None, None)


def test_memory_is_bounded():
    tracemalloc.start()
    resampled_sums([np.ones((11_490, 4))])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6
