"""The statistics, against SciPy and against shoppers whose lift is known."""

import numpy as np
import pytest
from scipy.stats import binomtest

from recbole_vq.serving.impact.attribution import Outcome, Trial
from recbole_vq.serving.impact.intervals import difference_of, lift_of, mean_of
from recbole_vq.serving.impact.report import placement_report

RUNS = 200


def share(hits, users):
    values = (np.arange(users) < hits).astype(float)
    return mean_of(values, values, most=1)


@pytest.mark.parametrize(("hits", "users"), [(0, 20), (1, 29), (81, 263)])
def test_a_share_of_users_gets_wilsons_interval(hits, users):
    found = share(hits, users)
    assert (found.low, found.high) == pytest.approx(binomtest(hits, users).proportion_ci(method="wilson"))


def test_a_lift_ends_where_the_difference_from_the_scaled_control_does():
    model, control = share(56, 70), share(48, 80)
    lift = lift_of(model, control)
    for ratio, end in ((1 + lift.low, "low"), (1 + lift.high, "high")):
        scaled = control.model_copy(update={name: ratio * value for name, value in control})
        assert getattr(difference_of(model, scaled), end) == pytest.approx(0, abs=1e-9)
    assert lift_of(model, share(0, 80)) is None and lift_of(share(0, 80), model).low == -1


def trial(random, users, control, spread, lift):
    """A few users see most of the lists, and each has a rate of their own."""
    is_control = random.random(users) < control
    lists = random.zipf(2, users).clip(max=500)
    rates = random.beta(1, 4, users) / 2 * np.where(is_control, 1, 1 + lift)
    clicks = random.binomial(lists, rates)
    values = (random.random(users) < rates) * random.lognormal(3, spread, users)
    rows = zip(is_control.tolist(), lists.tolist(), clicks.tolist(), values.tolist(), strict=True)
    outcomes = [
        Outcome("control" if chosen else "model", 0, lists=seen, clicks=clicked, total_value=value)
        for chosen, seen, clicked, value in rows
    ]
    return Trial("home", f"Trending:{control}", 0, 0, outcomes=dict(enumerate(outcomes)))


@pytest.mark.parametrize("lift", [0, 0.3])
@pytest.mark.parametrize(("control", "spread"), [(0.5, 0.5), (0.1, 1.5)])
def test_intervals_hold_the_true_lift_and_equal_groups_seldom_differ(control, spread, lift):
    random = np.random.default_rng(0)
    reports = [placement_report(trial(random, 1000, control, spread, lift)) for _ in range(RUNS)]
    for measure in ("click_rate", "total_value_per_user"):
        found = [getattr(report.lift, measure) for report in reports]
        assert 0.91 <= np.mean([each.low <= lift <= (each.high or np.inf) for each in found]) < 1
    if not lift:
        assert 0 < np.mean([report.ahead is not None for report in reports]) <= 0.09


def even_trial(users, model_rate, control_rate):
    outcomes = [
        Outcome(group, 0, lists=1, clicks=int(user < rate * users))
        for group, rate in (("model", model_rate), ("control", control_rate))
        for user in range(users)
    ]
    return placement_report(Trial("home", "3:0.5", 0, 0, outcomes=dict(enumerate(outcomes))))


def test_the_verdict_names_who_is_ahead_or_the_users_that_a_power_calculation_asks_for():
    assert even_trial(1000, 0.2, 0.1).verdict.startswith("The model is ahead of version 3")
    assert even_trial(1000, 0.1, 0.2).ahead == "control"
    assert even_trial(10, 1, 0).more_users == 40
    assert "level" in even_trial(10_000, 0.5, 0.5).verdict and "No event" in even_trial(100, 0, 0).verdict

    close = even_trial(1000, 0.12, 0.1)
    each_group = (1.96 + 0.84) ** 2 * (0.12 * 0.88 + 0.1 * 0.9) / 0.02**2
    assert close.ahead is None and close.more_users == pytest.approx(2 * each_group - 2000, rel=0.05)
    assert f"{close.more_users:,} more users" in close.verdict
