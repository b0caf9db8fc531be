"""Each counting model against its formula, written out naively."""

from itertools import groupby

import numpy as np
import pytest
from planted import SHOP_COLUMNS, random_events, shop_orders

import recbole_vq
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.families.counts.clock import Clock
from recbole_vq.families.counts.family import RULES
from recbole_vq.families.counts.selling import DAY, Sales, selling_now
from recbole_vq.families.query import Query
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.baselines import rule_settings
from recbole_vq.store.log import EventLog

USERS, ITEMS = 12, 15


def scorer(name, log, **settings):
    settings = rule_settings() | settings
    items = Items([*map(str, range(ITEMS))], [""] * ITEMS)
    arrays = RULES[name].fit(log, settings)
    return RULES[name](ScorerInputs("counts", name, settings, arrays, items, np.arange(ITEMS), log))


def scores(rule, time=None):
    return rule.score([Query(rule.log.history(user), user, time) for user in range(USERS)]).dense()


def sequences(events):
    """Each user's (item, time, weight), oldest first and without dislikes."""
    rows = sorted(zip(events.users, events.times, range(len(events)), events.items, events.weights, strict=True))
    return [[(item, time, w) for who, time, _, item, w in rows if who == user and w >= 0] for user in range(USERS)]


@pytest.fixture(params=range(3))
def events(request):
    return random_events(request.param, size=700, weighted=True)


@pytest.fixture
def log(events):
    return EventLog(events, USERS, ITEMS)


@pytest.mark.parametrize("day", [-1, 0, 17.5, 40, 59, 500, None])
def test_trending_fades_up_to_the_request(events, log, day):
    now = min(np.inf if day is None else day * DAY, events.times.max())
    expected = np.zeros(ITEMS)
    for item, time, weight in sum(sequences(events), []):
        expected[item] += weight * 0.5 ** ((now - time) / (3 * DAY)) if time <= now else 0
    found = scores(scorer("Trending", log, half_life_days=3.0), None if day is None else day * DAY)
    np.testing.assert_allclose(found[0], expected, rtol=1e-4)


def test_buy_again_lists_own_items_by_count_and_then_best_sellers():
    items = np.array([5, 5, 5, 5, 4, 4, 4, 3, 3, 0, 1, 1, 2, 4])
    users = np.array([1] * 9 + [0] * 5)
    rule = scorer("BuyAgain", EventLog(Events(users, items), USERS, ITEMS))
    assert np.argsort(-scores(rule)[0], kind="stable")[:6].tolist() == [1, 4, 0, 2, 5, 3]
    fading = scorer("BuyAgain", rule.log, repeat_decay=0.5)
    np.testing.assert_allclose(scores(fading)[0, [4, 2, 1, 0]], [1, 0.5, 0.375, 0.0625], rtol=2e-3)


def test_pctm(events, log):
    histories = [[item for item, _, _ in own] for own in sequences(events)]
    counts = np.zeros((ITEMS, ITEMS))
    for own in histories:
        for first, source in enumerate(own):
            for lag, item in enumerate(own[first + 1 : first + 11], 1):
                counts[source, item] += lag**-0.5
    popularity = np.bincount(sum(histories, []))
    for own, found in zip(histories, scores(scorer("PCTM", log)), strict=True):
        weights = 0.6 ** np.arange(len(own))
        expected = weights / weights.sum() @ np.log1p(1.075 * counts[own[::-1]]) - 0.04 * np.log(popularity)
        np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize("groups", [1, 4, 7, 100])
def test_tifuknn(events, log, groups):
    def faded_mean(vectors, decay):
        return np.mean([decay**age * vector for age, vector in enumerate(vectors[::-1])], axis=0)

    vectors = []
    for own in sequences(events):
        baskets = [[item for item, _, _ in basket] for _, basket in groupby(own, key=lambda event: event[1])]
        baskets = np.array([np.bincount(basket, minlength=ITEMS) for basket in baskets])
        newest_first = np.array_split(baskets[::-1], min(groups, len(baskets)))
        vectors.append(faded_mean([faded_mean(group[::-1], 0.9) for group in newest_first[::-1]], 0.7))
    vectors = np.array(vectors)
    for own, found in zip(vectors, scores(scorer("TIFUKNN", log, basket_groups=groups, nearest_users=3)), strict=True):
        nearest = np.argsort(np.linalg.norm(vectors - own, axis=1))[1:4]
        np.testing.assert_allclose(found, 0.15 * own + 0.85 * vectors[nearest].mean(0), rtol=1e-4)


def test_sparse_ease_is_a_ridge_regression_on_the_items_that_share_a_user():
    events = random_events(0, size=60)
    seen, weights = np.zeros((USERS, ITEMS)), np.zeros((ITEMS, ITEMS))
    seen[events.users, events.items] = 1
    gram = seen.T @ seen
    for item in range(ITEMS):
        near = np.setdiff1d(np.flatnonzero(gram[item]), item)
        weights[near, item] = np.linalg.solve(gram[np.ix_(near, near)] + 50 * np.eye(len(near)), gram[near, item])
    rule = scorer("SparseEASE", EventLog(events, USERS, ITEMS), ease_regularization=50.0, ease_damping=0.0)
    np.testing.assert_allclose(scores(rule), seen @ weights, atol=1e-4)


@pytest.mark.parametrize("name", sorted(RULES.keys() - {"SparseEASE"}))
def test_a_growing_log_scores_as_a_fresh_one(events, log, name):
    settings = {"events_per_item": 20, "nearest_users": 3}
    growing = scorer(name, EventLog(events.take(slice(200)), USERS, ITEMS), **settings)
    for rows in np.array_split(np.arange(200, len(events)), 5):
        before = scores(growing)
        growing.log.append(events.take(rows))
    assert not np.allclose(before, scores(growing))
    np.testing.assert_allclose(scores(growing), scores(scorer(name, log, **settings)), rtol=1e-4)


def test_after_years_of_silence_what_sells_keeps_its_order(events, log):
    ordinary, paused = selling_now(log), Sales(log, 5 * DAY, 10 * DAY)
    before, counts = paused.at(None).copy(), log.item_counts.copy()
    log.append(Events(np.array([0]), np.array([3]), np.array([5000 * DAY]), weights=np.float32([1])))
    np.testing.assert_allclose(paused.at(None), before + (np.arange(ITEMS) == 3), rtol=1e-5)
    order = np.argsort(-selling_now(log), kind="stable")
    assert (ordinary > 1).all()
    assert order[0] == 3
    assert (np.diff(counts[order[1:]]) <= 0).all()


def test_the_clock_skips_the_same_silences_however_events_arrive():
    times = np.array([0.0, 1, 2, 50, 51, 200, 45, -90, 201])
    events = Events(np.zeros(9, dtype=int), np.zeros(9, dtype=int), times)
    log = EventLog(events.take(slice(2)), 1, 1)
    clock = Clock(log, 10)
    for row in range(2, 9):
        clock.pauses()
        log.append(events.take(slice(row, row + 1)))
    assert (clock.read(np.sort(times)) + 90).tolist() == [0, 0, 1, 2, 2, 7, 8, 8, 9]


def test_a_run_reads_whole_histories_and_only_training_rows(tmp_path):
    orders = shop_orders(users=30, baskets=30)
    recbole_vq.prepare(orders, **SHOP_COLUMNS, output="dataset/shop")
    run = recbole_vq.train("BuyAgain", dataset="shop", split_by="basket", topk=[4], metrics=["Recall"])
    age = orders.groupby("customer")["when"].rank(method="dense", ascending=False)
    popularity, recalls = orders[age > 2]["product"].value_counts(), []
    for customer, basket in orders[age == 1].groupby("customer")["product"]:
        own = orders[(age > 1) & (orders["customer"] == customer)]["product"].value_counts()
        recalls.append(basket.isin((own + popularity[own.index] / 1e6).nlargest(4).index).mean())
    assert run.test["recall@4"] == pytest.approx(np.mean(recalls), abs=1e-5)
