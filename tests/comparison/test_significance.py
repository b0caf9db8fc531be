import numpy as np
import pytest
from scipy import stats

from recbole_vq.studies.report.significance import estimate, holm, holm_levels, paired_test


def test_the_paired_test_has_a_direction_and_uses_the_pairing():
    random = np.random.default_rng(0)
    baseline = random.random(200)
    better = baseline + 0.01 + random.normal(0, 0.02, 200)
    gain, loss = paired_test(better, baseline), paired_test(baseline, better)
    assert 0 < gain.low < gain.mean < gain.high
    assert loss == pytest.approx((-gain.mean, -gain.high, -gain.low, gain.p))
    assert gain.p == pytest.approx(stats.ttest_rel(better, baseline).pvalue, abs=0)
    assert gain.p < 1e-6 and stats.ttest_ind(better, baseline).pvalue > 0.5


def test_the_interval_holds_the_true_mean_95_times_in_100():
    samples = np.random.default_rng(0).random((400, 300)) < 0.2
    held = [found.low <= 0.2 <= found.high for found in map(estimate, samples.astype(float))]
    assert 0.92 < np.mean(held) < 0.98


def test_no_variance_and_too_few_users():
    values = np.array([0.1, 0.7, 0.3])
    assert paired_test(values, values) == (0, 0, 0, 1)
    assert paired_test(values + 0.1, values).p == 0
    assert estimate(values[:1]) is None


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]
    assert holm([]) == []


def test_an_interval_at_holms_level_leaves_out_zero_exactly_where_his_p_is_significant():
    random, corrected = np.random.default_rng(0), 0
    for _ in range(40):
        samples = random.normal(random.uniform(0, 0.5, (5, 1)), 1, (5, 50))
        plain = [estimate(sample).p for sample in samples]
        for sample, raw, p, level in zip(samples, plain, holm(plain), holm_levels(plain), strict=True):
            interval = estimate(sample, level)
            assert (not interval.low <= 0 <= interval.high) == (p < 0.05)
            corrected += raw < 0.05 <= p
    assert corrected > 10
