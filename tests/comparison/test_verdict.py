"""The opening sentence and the page's wording, from runs whose users' values are planted."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from recbole_vq.studies.comparison.plan import make_plan
from recbole_vq.studies.report import tables
from recbole_vq.studies.report.charts import charts
from recbole_vq.studies.report.looks import looks, short_names
from recbole_vq.studies.report.significance import paired_test
from recbole_vq.studies.report.summary import _pairs, summarise
from recbole_vq.studies.report.verdict import split_warnings, verdicts

BASE, NOISE = np.random.default_rng(0).random(200) / 2, np.random.default_rng(1).normal(0, 0.05, (2, 200))
NOISE -= NOISE.mean(axis=1, keepdims=True)


@pytest.fixture
def planted(finished, ring):
    """Groups in which each label has the given NDCG by user. None is a failure, and ... a run not yet made."""
    [source] = finished[1].output.glob("ring/SASRec-*")

    def plant(costs=None, **values):
        models = {label: {"model": "BPR", "embedding_size": size} for size, label in enumerate(values, 1)}
        plan = make_plan(None, {**ring, "models": models})
        for entry, own in zip(plan.entries, values.values(), strict=True):
            entry.folder.mkdir(parents=True)
            if own is None:
                (entry.folder / "failure.txt").write_text("It broke.")
            elif own is not ...:
                result = json.loads((source / "result.json").read_text())
                result |= {"test": {"ndcg@10": own.mean()}, "seconds": {"train": 17, "test": 3}}
                (entry.folder / "result.json").write_text(json.dumps(result))
                measured = json.loads((source / "costs.json").read_text()) | (costs or {})
                Path(entry.folder, "costs.json").write_text(json.dumps(measured))
                np.savez(entry.folder / "per_user.npz", user_id=np.arange(200), **{"ndcg@10": own})
        return summarise(plan)

    return plant


def test_a_winner_far_above_the_baseline_may_not_be_clear_of_the_second(planted):
    best, second = BASE + 0.201 + NOISE[0], BASE + 0.2 + NOISE[1]
    groups = planted(A=BASE, B=second, C=best, D=None, E=...)
    p = stats.ttest_rel(best, second).pvalue
    assert verdicts(groups) == [
        (
            f"C scores best on ring with NDCG@10 {best.mean():.4f}, "
            f"but its lead over B ({second.mean():.4f}) is not significant (p = {p:.3f}).",
            "Failed: D. Not run yet: E.",
        )
    ]
    assert [row[0].text for row in tables.accuracy(groups[0], []).rows] == [*"CBADE"]


def test_a_clear_lead_wins(planted):
    [verdict] = verdicts(planted(A=BASE, B=BASE + 0.1 + NOISE[0]))
    assert verdict.sentence.startswith("B wins on ring") and verdict.sentence.endswith("is significant (p < 0.001).")


def test_a_lead_over_the_baseline_has_the_p_of_the_table(planted):
    best = BASE + 0.007 + NOISE[0]
    p = stats.ttest_rel(best, BASE).pvalue
    assert p < 0.05 < 2 * p
    [verdict] = verdicts(planted(A=BASE, B=best, C=BASE - 0.001 + NOISE[1]))
    assert verdict.sentence.endswith(f"is not significant (p = {2 * p:.3f}).")


@pytest.mark.parametrize(
    ("values", "words"),
    [({"A": BASE, "B": BASE}, "A and B tie"), ({"A": None, "B": BASE}, "no other model"), ({"A": None}, "No model")],
)
def test_no_winner(planted, values, words):
    assert words in verdicts(planted(**values))[0].sentence


def test_compiling_is_no_part_of_a_cost(planted):
    [group] = planted(costs={"compiling": {"train": 15, "test": 1.5}}, A=BASE)
    assert (group.rows[0].mean("train_seconds"), group.rows[0].mean("query_ms")) == (2, 1000 * 1.5 / 150)


def test_every_label_has_a_look_and_a_short_name_of_its_own(planted):
    found = looks(planted(**dict.fromkeys("ABCDEFGHIJKL", ...))).values()
    assert len({(look.colour, look.outline) for look in found}) == 12
    labels = [f"VQRecPlus with {size} units and a long history of items" for size in (64, 128, 1280)]
    labels += ["x" * 30 + one + "y" * 30 + other for one in "ab" for other in "ab"]
    short = short_names(labels)
    assert len({*short.values()}) == len(labels) and max(map(len, short.values())) < 30
    assert "64 units" in short[labels[0]]


def test_users_that_only_some_seeds_test_leave_the_mean_and_its_error_right():
    one, other = pd.Series(BASE[:150]), pd.Series(BASE[150:] + 0.3, range(150, 200))
    ours, theirs = _pairs([one], [other])
    gain = paired_test(ours, theirs)
    welch = stats.ttest_ind(one, other, equal_var=False).confidence_interval()
    assert gain[:3] == pytest.approx((one.mean() - other.mean(), *welch), abs=0.002)
    assert _pairs([one, other], [one])[0].mean() == pytest.approx((one.mean() + other.mean()) / 2)


def test_a_leak_is_said_once_whatever_its_share(planted):
    [group] = planted(A=BASE, B=BASE, C=BASE)
    for result, share in zip(group.results, (61, 9, 63), strict=True):
        result["warnings"] = [f"ring: {share}% of the rows leak."]
    assert split_warnings([group, replace(group, title="half")]) == ["ring: 9% to 63% of the rows leak."]
    clean = replace(group, title="other", rows=[])
    assert split_warnings([group, clean]) == ["ring: 9% to 63% of the rows leak. This is in: ring."]


def test_a_model_is_drawn_at_its_whole_time_or_not_at_all(planted):
    [group] = planted(costs={"other_training_seconds": 8, "cpu_seconds": 99, "compiling": {}}, A=BASE, B=BASE, C=BASE)
    group.rows[1].values["pretraining_seconds"] = 100.0
    group.rows[2].values["pretraining_seconds"] = np.nan
    chart = charts(group, looks([group]))[0]
    assert [point.rpartition(" at ")[2] for point in chart.points[1:]] == ["25", "125"]
    assert chart.note == "Not measured for C."
