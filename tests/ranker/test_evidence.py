"""The ranker's own counts against naive ones."""

from collections import Counter

import numpy as np
import pytest
from planted import random_events

from recbole_vq.families.counts.pctm import near
from recbole_vq.kernels.pairs import CHANNELS
from recbole_vq.ranker.buyers import Buyers
from recbole_vq.ranker.words import Words, word_rarities
from recbole_vq.search.leaders import EVERY_ITEM, leaders
from recbole_vq.store.log import EventLog


@pytest.mark.parametrize("seed", range(3))
def test_pairs(seed):
    log = EventLog(random_events(seed, weighted=True), 12, 15)
    sources, lags = np.array([3, 7, 3]), np.float32([1, 0.5, 0.25])
    shares = np.random.default_rng(seed).random((3, 2), dtype=np.float32)
    own = np.zeros((15, 15, len(CHANNELS)))
    for user in range(1, 12):
        history = log.history(user).liked()
        for first, second in np.ndindex(len(history), len(history)):
            if 0 < abs(lag := second - first) <= 3:
                share = len(history) ** -0.5
                own[history.items[first], history.items[second], :5] += [
                    lags[abs(lag) - 1] * (lag > 0),
                    lags[abs(lag) - 1] * (lag < 0),
                    share * (history.times[first] == history.times[second]),
                    share,
                    lag == 1,
                ]
    own[:, :, 5] = np.log1p(2 * own[:, :, 0])
    items, counts = near(log, sources, np.full(3, 999), shares, lags, gain=2, skipped_user=0)
    found = np.zeros((15, 2, len(CHANNELS)))
    found[items] = counts[:, :, : len(CHANNELS)]
    np.testing.assert_allclose(found, np.einsum("sm,sic->imc", shares, own[sources]), rtol=1e-4)


def test_buyers_of_a_growing_log():
    events = random_events(0, size=120, weighted=True)
    log = EventLog(events.take(slice(20)), 12, 15)
    buyers = Buyers(log)
    for rows in np.array_split(np.arange(20, 120), 9):
        buyers.counts()
        log.append(events.take(rows))
    liked = events.liked()
    expected = Counter(item for _, item in set(zip(liked.users, liked.items, strict=True)))
    assert buyers.counts().tolist() == [expected[item] for item in range(15)]


def test_word_cosines_are_scikit_learns():
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = ["Acme X200 drill", "acme drill bits, 10", "Red kettle", "", "Kettle X200 (red) red", "Straße 10"]
    vectors = TfidfVectorizer(binary=True).fit_transform(texts).toarray()
    sources, shares = np.array([0, 2, 3]), np.array([[1, 0.5], [0, 0.25], [1, 1]])
    found = Words(texts, **word_rarities(texts)).cosines(sources, shares, np.arange(6))
    np.testing.assert_allclose(found, vectors @ vectors[sources].T @ shares, atol=1e-6)


def test_leaders():
    random = np.random.default_rng(0)
    values, eligible = random.normal(size=200).astype(np.float32), random.random(200) < 0.7
    expected = [item for item in np.argsort(-values) if eligible[item] and values[item] > 0]
    for count in (0, 5, 500):
        assert sorted(leaders(EVERY_ITEM, values, count, eligible)) == sorted(expected[:count])
