"""Each counting model against its formula, written out naively."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from planted import SHOP_COLUMNS, random_events, shop_orders
from ranker_formulas import by_people, within_limits

import recbole_vq
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.families.counts.clock import Clock
from recbole_vq.families.counts.family import RULES
from recbole_vq.families.counts.people import people_in
from recbole_vq.families.counts.selling import DAY, SalesByPeople, selling_now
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


@pytest.mark.parametrize("day", [-1, 17.5, 40, 500, None])
def test_by_people_each_user_counts_for_their_strongest_event_with_an_item(events, log, day):
    # The present is at most 56/256 of a day after the time that five users have reached.
    reached = np.sort([events.times[events.users == user].max() for user in range(USERS)])
    now = min(reached[-1], reached[-5] + 56 * DAY / 256)
    weights = within_limits(events)
    if day is not None and day * DAY < reached[-1]:
        now = day * DAY
        weights = weights * (events.times <= now)
    expected = by_people(events, weights * 0.5 ** ((now - events.times).clip(0) / (3 * DAY)), ITEMS)
    found = scores(scorer("Trending", log, half_life_days=3.0, count_people=True), None if day is None else day * DAY)
    np.testing.assert_allclose(found[0], expected, rtol=1e-4, atol=1e-7)


def test_the_people_of_a_growing_log():
    events = random_events(0, size=120, weighted=True)
    log = EventLog(events.take(slice(20)), USERS, ITEMS)
    for rows in np.array_split(np.arange(20, 120), 60):
        people_in(log)
        log.append(events.take(rows))
    liked = events.liked()
    baskets = np.zeros((USERS, ITEMS))
    for user, item, _ in set(zip(liked.users, liked.items, liked.times, strict=True)):
        baskets[user, item] += 1
    people = people_in(log)
    assert people.of_item.tolist() == (baskets > 0).sum(0).tolist()
    assert people.returned.tolist() == (baskets > 1).sum(0).tolist()
    assert people.items_of_user.tolist() == (baskets > 0).sum(1).tolist()


def test_a_purchase_outweighs_a_view_and_no_weight_outweighs_a_purchase():
    """Users 0 to 3 view item 0 and buy item 1. User 4 views 2, buys 3 and does something new with 4, all heavily."""
    users = np.array([0, 1, 2, 3] * 2 + [4] * 3)
    kinds = np.int16([0] * 4 + [1] * 4 + [0, 1, 2])
    items = np.array([0] * 4 + [1] * 4 + [2, 3, 4])
    weights = np.float32([1] * 4 + [5] * 4 + [1e12] * 3)
    log = EventLog(Events(users, items, kinds=kinds, weights=weights, kind_names=("view", "buy", "new")), 5, 5)
    np.testing.assert_allclose(selling_now(log), [4, 20, 1, 5, 5], rtol=1e-6)


def test_pctm_by_people(events, log):
    histories = [[item for item, _, _ in own] for own in sequences(events)]
    counts = np.zeros((ITEMS, ITEMS))
    for own, rows in zip(histories, sequences(events), strict=True):
        latest = {item: place for place, item in enumerate(own)}
        for source, first in latest.items():
            lags = {item: place - first for item, place in latest.items()}
            if len({time for item, time, _ in rows if item == source}) > 1:
                lags[source] = own[:first][::-1].index(source) + 1
            for item, lag in lags.items():
                counts[source, item] += lag**-0.5 if 0 < lag <= 10 else 0
    popularity = np.bincount([item for own in histories for item in set(own)])
    for own, found in zip(histories, scores(scorer("PCTM", log, count_people=True)), strict=True):
        weights = 0.6 ** np.arange(len(own))
        expected = weights / weights.sum() @ np.log1p(1.075 * counts[own[::-1]]) - 0.04 * np.log(popularity)
        np.testing.assert_allclose(found, expected, rtol=1e-4)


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
@pytest.mark.parametrize("count_people", [False, True])
def test_tifuknn(events, log, groups, count_people):
    def faded_mean(vectors, decay):
        return np.mean([decay**age * vector for age, vector in enumerate(vectors[::-1])], axis=0)

    def vector(own, most):
        baskets = [[item for item, _, _ in basket] for _, basket in groupby(own, key=lambda event: event[1])]
        baskets = np.array([np.bincount(basket, minlength=ITEMS).clip(0, most) for basket in baskets])
        newest_first = np.array_split(baskets[::-1], min(groups, len(baskets)))
        return faded_mean([faded_mean(group[::-1], 0.9) for group in newest_first[::-1]], 0.7)

    vectors = np.array([vector(own, 1 if count_people else np.inf) for own in sequences(events)])
    rule = scorer("TIFUKNN", log, basket_groups=groups, nearest_users=3, count_people=count_people)
    for user, found in enumerate(scores(rule)):
        own = vector(sequences(events)[user], np.inf)
        others = np.delete(vectors, user, 0)
        nearest = np.argsort(np.linalg.norm(others - own, axis=1))[:3]
        np.testing.assert_allclose(found, 0.15 * own + 0.85 * others[nearest].mean(0), rtol=1e-4)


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


@pytest.mark.parametrize("count_people", [False, True])
@pytest.mark.parametrize("name", sorted(RULES.keys() - {"SparseEASE"}))
def test_a_growing_log_scores_as_a_fresh_one(events, log, name, count_people):
    settings = {"events_per_item": 8, "nearest_users": 3, "count_people": count_people}
    growing = scorer(name, EventLog(events.take(slice(200)), USERS, ITEMS), **settings)
    for rows in np.array_split(np.arange(200, len(events)), 5):
        before = scores(growing)
        growing.log.append(events.take(rows))
    assert not np.allclose(before, scores(growing))
    np.testing.assert_allclose(scores(growing), scores(scorer(name, log, **settings)), rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_sales_by_people_are_those_of_a_fresh_log_after_every_event(seed):
    """With silences, users who run ahead, late events, long histories, and weights whose limit keeps changing."""
    random = np.random.default_rng(seed)
    times = random.choice([0, 1, 1, 3, 90], 200, p=[0.3, 0.3, 0.3, 0.07, 0.03]).cumsum()
    times = times + random.choice([0, -40, 25], 200, p=[0.9, 0.05, 0.05])
    events = replace(random_events(seed, size=200), times=times * 1.0, weights=np.float32(random.normal(2, 2, 200)))
    log = EventLog(events.take(slice(0)), USERS, ITEMS)
    growing = SalesByPeople(log, (3, 10), 40)
    for size in range(1, len(events) + 1):
        log.append(events.take(slice(size - 1, size)))
        fresh = SalesByPeople(EventLog(events.take(slice(size)), USERS, ITEMS), (3, 10), 40)
        np.testing.assert_allclose(growing.at(None), fresh.at(None), rtol=1e-4, atol=1e-5)


def test_a_log_that_is_read_in_blocks_sells_the_same(events, log, monkeypatch):
    whole = selling_now(log)
    monkeypatch.setattr("recbole_vq.families.counts.people._EVENTS_PER_BLOCK", 70)
    monkeypatch.setattr("recbole_vq.families.counts.clock._EVENTS_PER_BLOCK", 70)
    np.testing.assert_allclose(selling_now(EventLog(events, USERS, ITEMS)), whole, rtol=1e-5)


@pytest.mark.parametrize("people", [1, 4, 9])
@pytest.mark.parametrize("days", [20, 365, 5000])
def test_live_events_after_a_silence_leave_what_sold_as_it_was(days, people):
    events = random_events(0, size=3000, users=200)
    log = EventLog(events, 209, ITEMS + 1)
    before = selling_now(log)
    times = np.full(people, log.latest + days * DAY)
    log.append(Events(200 + np.arange(people), np.full(people, ITEMS), times))
    np.testing.assert_allclose(selling_now(log), [*before[:ITEMS], people], rtol=1e-5)


def test_one_user_cannot_keep_the_clock_running_through_a_silence():
    log = EventLog(random_events(0, size=3000, users=200), 210, ITEMS + 1)
    before = selling_now(log)
    log.append(Events(np.full(365, 200), np.full(365, ITEMS), log.latest + DAY * np.arange(365)))
    log.append(Events(np.arange(201, 210), np.full(9, ITEMS), np.full(9, log.latest + 60)))
    np.testing.assert_allclose(selling_now(log)[:ITEMS], before[:ITEMS], rtol=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_what_sells_is_kept_current_through_silences_as_if_it_were_counted_anew(seed):
    random = np.random.default_rng(seed)
    log = EventLog(random_events(seed, size=500, users=40), 50, ITEMS)
    for _ in range(40):
        selling_now(log)
        gap = DAY * random.choice([-30, 0.01, 0.01, 1, 20, 400])
        log.append(Events(random.integers(50, size=1), random.integers(ITEMS, size=1), np.array([log.latest + gap])))
        np.testing.assert_allclose(selling_now(log), selling_now(EventLog(log.events(), 50, ITEMS)), atol=1e-3)


def test_the_first_events_after_an_old_export_have_nothing_counted_again():
    log = EventLog(random_events(0, size=3000, users=200), 210, ITEMS)
    clock = Clock(log, 56 * DAY)
    edition = clock.present().edition
    today = log.latest + 900 * DAY
    for user in range(200, 210):
        log.append(Events(np.array([user]), np.array([0]), np.array([today + user])))
        assert clock.present().edition == edition
    assert clock.present().time == log.latest


def test_a_log_that_is_dated_by_the_month_still_fades():
    events = Events(np.arange(30), np.arange(30) // 6, 28 * DAY * (np.arange(30) // 6))
    np.testing.assert_allclose(selling_now(EventLog(events, 30, 5)), 6 * 0.25 ** np.arange(5)[::-1], rtol=1e-5)


def test_the_clock_skips_the_same_silences_however_events_arrive():
    times = np.array([0.0, 1, 2, 50, 51, 200, 45, -90, 201])
    events = Events(np.arange(9), np.zeros(9, dtype=int), times)
    log = EventLog(events.take(slice(2)), 9, 1)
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
