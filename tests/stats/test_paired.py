import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_texts import quick
from scipy import stats

from dasbench.stats.bootstrap import resampled_sums
from dasbench.stats.paired import Paired, Series, holm


def series(values):
    values = np.asarray(values, dtype=float)
    (sums,) = resampled_sums([values[:, None]])
    return Series(values.mean(), sums[:, 0] / len(values), (values.sum() - values) / (len(values) - 1))


def paired(system, baseline, folded=False):
    return Paired(series(system), series(baseline), int(np.sum(np.not_equal(system, baseline))), folded)


@quick
@given(st.integers(0, 10**6), st.integers(40, 200), st.floats(-0.5, 0.5))
def test_p_of_a_mean_is_scipys_paired_t_test(seed, size, shift):
    rng = np.random.default_rng(seed)
    baseline = rng.normal(30, 10, size)
    system = baseline + rng.normal(shift, 1, size)
    expected = max(stats.ttest_rel(system, baseline).pvalue, 2.0 ** (1 - size))
    assert paired(system, baseline).p == pytest.approx(expected, rel=1e-6)


def test_pairing_finds_a_drop_that_the_documents_variation_would_hide():
    baseline = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.2, 0.4, 0.6])
    test = paired(baseline - [0.01, 0.03, 0.02, 0.02, 0.01, 0.03, 0.02, 0.02], baseline)
    assert (test.estimate.low, test.estimate.high) == pytest.approx((-0.025, -0.015), abs=0.0013)
    assert test.p == stats.binomtest(8, 8).pvalue


def test_a_constant_shift_in_three_documents_proves_nothing():
    test = paired([2, 3, 4], [1, 2, 3])
    assert (test.p, test.detectable(0.05)) == (0.25, None)


def test_equal_distances_on_either_side_of_zero_are_a_tie():
    values = np.random.default_rng(0).normal(5, 1, 200)
    test = paired(-values, values, folded=True)
    assert (test.value, test.p) == (0, 1)
    assert paired(-values / 2, values, folded=True).estimate.high < -2


@pytest.mark.parametrize(("ours", "theirs"), [(0, 0), (0, 2), (0.1, -0.1), (2, -2), (0.2, 0.1)])
def test_distances_near_zero_are_covered_and_raise_few_false_alarms(ours, theirs):
    rng = np.random.default_rng(1)
    noises = rng.normal(size=(200, 3, 60))
    tests = [paired(ours + shared + a, theirs + shared + b, folded=True) for shared, a, b in noises]
    truth = abs(ours) - abs(theirs)
    assert np.mean([test.estimate.low <= truth <= test.estimate.high for test in tests]) >= 0.91
    assert truth or np.mean([test.p <= 0.05 for test in tests]) <= 0.08


def test_power_figures_match_the_noncentral_t():
    noise = stats.zscore(np.random.default_rng(0).normal(size=100), ddof=1)
    test = paired(noise + 0.1, np.zeros(100))

    def power(effect, size):
        return stats.nct.sf(stats.t.isf(0.005, size - 1), size - 1, effect * size**0.5)

    assert power(test.detectable(0.01), 100) == pytest.approx(0.8, abs=0.005)
    assert power(0.1, test.documents_needed(0.01)) == pytest.approx(0.8, abs=0.005)


def test_seeds_that_disagree_weaken_the_evidence():
    noise = np.random.default_rng(0).normal(size=(3, 500))
    agreeing, disagreeing = (
        Paired(Series.mean([series(noise[0] + low), series(noise[1] + 2 - low)]), series(noise[2]), 500).p
        for low in (1, -0.5)
    )
    assert agreeing < 1e-6
    assert disagreeing == pytest.approx(stats.ttest_1samp([-0.5, 2.5], 0).pvalue, abs=0.05)


def test_holm_as_worked_out_on_paper():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([]) == []
