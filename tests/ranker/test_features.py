"""Candidates and features against their formulas, on logs that are long enough to meet every limit of a walk."""

from dataclasses import replace

import numpy as np
import pytest
from ranker_formulas import Formulas

from recbole_vq.experiment.yardsticks import rule_settings
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.materials import Materials
from recbole_vq.ranker.candidates import choose
from recbole_vq.ranker.evidence import Counters, Evidence
from recbole_vq.ranker.features import ModelView, as_matrix, describe
from recbole_vq.ranker.plan import Plan
from recbole_vq.ranker.words import word_rarities
from recbole_vq.schema.events import Events
from recbole_vq.schema.items import Items
from recbole_vq.schema.query import NOBODY, Query
from recbole_vq.store.log import EventLog

USERS, ITEMS, EVENTS, DAY = 150, 700, 6000, 86_400.0


def skewed(random, count):
    odds = 1 / np.arange(2, count + 2)
    return random.choice(count, EVENTS, p=odds / odds.sum())


def made(*, full, logged=EVENTS):
    """With `full`, the events have times, kinds and weights. The log holds the first `logged`."""
    random = np.random.default_rng(0)
    events = Events(np.append(np.arange(USERS), skewed(random, USERS)[USERS:]), skewed(random, ITEMS))
    if full:
        weights = np.where(random.random(EVENTS) < 0.1, -1, random.uniform(0.5, 4, EVENTS)).astype(np.float32)
        weights[:USERS] = 1
        times, kinds = DAY * random.integers(40, size=EVENTS), random.integers(2, size=EVENTS, dtype=np.int16)
        events = replace(events, times=times, kinds=kinds, weights=weights, kind_names=("view", "buy"))
    texts = [" ".join(f"w{word}" for word in random.integers(300, size=random.integers(6))) for _ in range(ITEMS)]
    brands, prices = random.choice(["", "a", "b", "c"], ITEMS), random.choice([np.nan, -2, 0, 3.5, 900], ITEMS)
    items = Items([*map(str, range(ITEMS))], texts, attributes={"brand": brands.astype(object), "price": prices})
    log, rules = EventLog(events.take(slice(logged)), USERS, ITEMS), rule_settings() | {"ease_neighbours": 40}
    arrays = {**SparseEASE.fit(log, rules), "ranker": word_rarities(texts)}
    facts = {"kinds": events.kind_names, "attributes": ("brand", "price"), "rules": rules, "without": ()}
    plan = Plan(candidates=40, span=36 * DAY, targets=2.5, **facts)
    return events, Materials("counts", "MostPop", {}, arrays, items, np.arange(ITEMS), log), plan


def queries(log):
    """Long and short histories, a part of one at an earlier time, and one that belongs to nobody."""
    part = log.history(3).take(slice(30))
    earlier = Query(part, 3, None if part.times is None else part.times[-1] + DAY / 2)
    return [*(Query(log.history(user), user) for user in (0, 20, 149)), earlier, Query(log.history(90), NOBODY)]


def check(counters, formulas, query):
    random, evidence = np.random.default_rng(0), Evidence(counters, query)
    formulas.ask(query)
    listable, from_model = random.random(ITEMS) < 0.9, np.arange(600, 640)
    items = choose(evidence, from_model, listable)
    assert items.tolist() == np.union1d(formulas.candidates(listable), from_model[listable[from_model]]).tolist()

    scores = random.normal(size=ITEMS).astype(np.float32)
    best = np.sort(scores)[::-1][:40].copy()
    expected, found = formulas.features(scores, best), describe(evidence, items, ModelView(scores[items], best))
    assert found.names == tuple(expected)
    for name, values in zip(found.names, as_matrix(found, found.names), strict=True):
        wanted = np.broadcast_to(expected[name], ITEMS)[items].astype(float)
        np.testing.assert_allclose(values, wanted, rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("full", [False, True])
def test_every_feature_and_candidate(full):
    events, materials, plan = made(full=full)
    counters, formulas = Counters(materials, plan), Formulas(events, materials, plan)
    for query in queries(materials.log):
        check(counters, formulas, query)


@pytest.mark.parametrize("barred", [0, 10, 90])
def test_a_large_catalogue_keeps_its_best_sellers_apart_and_gives_the_same_candidates(barred, monkeypatch):
    monkeypatch.setattr("recbole_vq.ranker.evidence._BEST_SELLERS", 80)
    events, materials, plan = made(full=True)
    query, formulas = Query(materials.log.history(149), 149), Formulas(events, materials, plan)
    formulas.ask(query)
    listable = np.argsort(np.argsort(-formulas.sales[1])) >= barred
    found = choose(Evidence(Counters(materials, plan), query), np.arange(0), listable)
    assert found.tolist() == formulas.candidates(listable).tolist()


def test_they_stay_exact_as_events_arrive_in_any_order():
    events, materials, plan = made(full=True, logged=4000)
    counters, log = Counters(materials, plan), materials.log
    for rows in np.array_split(np.arange(4000, EVENTS), 8):
        for query in queries(log):
            evidence = Evidence(counters, query)
            describe(evidence, choose(evidence, rows[:0], np.ones(ITEMS, dtype=bool)), None)
        log.append(events.take(rows))
    formulas = Formulas(events, materials, plan)
    for query in queries(log):
        check(counters, formulas, query)


def test_a_feature_that_is_left_out_is_zero():
    _, materials, plan = made(full=True)
    query, items = queries(materials.log)[1], np.arange(50)
    whole = describe(Evidence(Counters(materials, plan), query), items, None)
    for group in ("pairs", "ease", "neighbours", "words", "clock", "demand", "own", "attributes"):
        counters = Counters(materials, plan.model_copy(update={"without": (group,)}))
        found, names = describe(Evidence(counters, query), items, None), whole.names[::-1]
        kept = np.array([not name.startswith(group) for name in names])
        assert len(found.names) == kept.sum() < len(names)
        np.testing.assert_array_equal(as_matrix(found, names), as_matrix(whole, names) * kept[:, None])
