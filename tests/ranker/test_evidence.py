"""The ranker's own counts against naive ones."""

import numpy as np
import pytest

from recbole_vq.corpus.events import Events
from recbole_vq.families.counts.kernels.sparse_counts import EVERY_KEY, leaders
from recbole_vq.ranker.features.demand import Demand
from recbole_vq.ranker.features.words import WordVectors, word_rarities
from recbole_vq.store.log import EventLog


@pytest.mark.parametrize(
    ("repeats", "timed", "most", "expected"),
    [(11, True, 100, True), (9, True, 100, False), (50, False, 100, False), (50, True, 99, False)],
)
def test_demand_needs_times_and_repeats_and_a_log_that_is_not_huge(monkeypatch, repeats, timed, most, expected):
    monkeypatch.setattr("recbole_vq.ranker.features.demand._MOST_EVENTS", most)
    times = np.arange(100.0) if timed else None
    events = Events(np.zeros(100, dtype=np.int32), np.arange(100) % (100 - repeats), times=times)
    assert Demand.suits(EventLog(events, 1, 100)) is expected


def test_word_cosines_are_scikit_learns():
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = ["Acme X200 drill", "acme drill bits, 10", "Red kettle", "", "Kettle X200 (red) red", "Straße 10"]
    vectors = TfidfVectorizer(binary=True).fit_transform(texts).toarray()
    sources, shares = np.array([0, 2, 3]), np.array([[1, 0, 1], [0.5, 0.25, 1]])
    found = WordVectors(texts, **word_rarities(texts)).cosines(sources, shares, np.arange(6))
    np.testing.assert_allclose(found, shares @ vectors[sources] @ vectors.T, atol=1e-6)


@pytest.mark.parametrize("count", [0, 1, 5, 70, 5000])
def test_leaders_are_the_largest_positive_values_and_among_equals_the_lowest_keys(count):
    random = np.random.default_rng(count)
    drawn, eligible = random.normal(size=2000).round(1).astype(np.float32), random.random(1900) < 0.7
    slots = (random.random(2000) < 0.1).astype(np.int32)
    passing = {*np.flatnonzero(eligible & (slots[:1900] == 0))}
    for values in (drawn, np.sort(drawn)):
        order = np.argsort(-values, kind="stable")
        expected = sorted([key for key in order if key in passing and values[key] > 0][:count])
        keys = random.permutation(2000)
        assert sorted(leaders((EVERY_KEY, values), count, eligible, slots)) == expected
        assert sorted(leaders((keys, values[keys]), count, eligible, slots)) == expected
