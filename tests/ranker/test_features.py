"""Candidates and features against their formulas, on logs that are long enough to meet every limit of a walk."""

from dataclasses import replace

import numpy as np
import pytest
from ranker_formulas import Formulas

from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.errors import ModelFolderError
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.query import NOBODY, Query
from recbole_vq.families.registry import build_scorer
from recbole_vq.families.scorer import DenseScores, Scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.baselines import rule_settings
from recbole_vq.ranker.candidates import choose
from recbole_vq.ranker.counters import Counters
from recbole_vq.ranker.evidence import Evidence, FirstStage
from recbole_vq.ranker.features.words import word_rarities
from recbole_vq.ranker.matrix import as_matrix, describe
from recbole_vq.ranker.network import RankerNetwork
from recbole_vq.ranker.spec import RankerSpec
from recbole_vq.ranker.stage import checked_spec, with_ranker
from recbole_vq.store.log import EventLog

USERS, ITEMS, EVENTS, DAY = 150, 700, 6000, 86_400.0


class NoNetwork(Scorer):
    score = None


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
    spec = RankerSpec(candidates=40, span=36 * DAY, targets=2.5, **facts)
    return events, ScorerInputs("counts", "MostPop", {}, arrays, items, np.arange(ITEMS), log), spec


def queries(log):
    """Long and short histories, a part of one at an earlier time, and one that belongs to nobody."""
    part = log.history(3).take(slice(30))
    earlier = Query(part, 3, None if part.times is None else part.times[-1] + DAY / 2)
    return [*(Query(log.history(user), user) for user in (0, 20, 149)), earlier, Query(log.history(90), NOBODY)]


def check(counters, formulas, query):
    random = np.random.default_rng(0)
    formulas.ask(query)
    listable, from_model = random.random(ITEMS) < 0.9, np.arange(600, 640)
    scores = random.normal(size=ITEMS).astype(np.float32)
    best = np.sort(scores)[::-1][:40].copy()
    first_stage = FirstStage(NoNetwork(), DenseScores(scores[None], np.arange(ITEMS)), 0, best)
    evidence = Evidence(counters, query, first_stage)
    items = choose(evidence, from_model, listable)
    assert items.tolist() == np.union1d(formulas.candidates(listable), from_model[listable[from_model]]).tolist()

    expected = formulas.features(scores, best)
    found = describe(evidence, items)
    assert found.names == tuple(expected)
    assert {*found.names} <= {name for group in counters.in_use for name in group.all_features(counters.spec)}
    for name, values in zip(found.names, as_matrix(found, found.names), strict=True):
        wanted = np.broadcast_to(expected[name], ITEMS)[items].astype(float)
        np.testing.assert_allclose(values, wanted, rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("full", [False, True])
def test_every_feature_and_candidate(full):
    events, inputs, spec = made(full=full)
    counters, formulas = Counters(inputs, spec), Formulas(events, inputs, spec)
    for query in queries(inputs.log):
        check(counters, formulas, query)


@pytest.mark.parametrize("barred", [0, 10, 90])
def test_a_large_catalogue_keeps_its_best_sellers_apart_and_gives_the_same_candidates(barred, monkeypatch):
    monkeypatch.setattr("recbole_vq.ranker.features.clock._BEST_SELLERS", 80)
    events, inputs, spec = made(full=True)
    query, formulas = Query(inputs.log.history(149), 149), Formulas(events, inputs, spec)
    formulas.ask(query)
    listable = np.argsort(np.argsort(-formulas.sales[1])) >= barred
    found = choose(Evidence(Counters(inputs, spec), query), np.arange(0), listable)
    assert found.tolist() == formulas.candidates(listable).tolist()


def test_they_stay_exact_as_events_arrive_in_any_order():
    events, inputs, spec = made(full=True, logged=4000)
    counters, log = Counters(inputs, spec), inputs.log
    for rows in np.array_split(np.arange(4000, EVENTS), 8):
        for query in queries(log):
            evidence = Evidence(counters, query)
            describe(evidence, choose(evidence, rows[:0], np.ones(ITEMS, dtype=bool)))
        log.append(events.take(rows))
    formulas = Formulas(events, inputs, spec)
    for query in queries(log):
        check(counters, formulas, query)


def test_a_feature_that_is_left_out_is_zero():
    _, inputs, spec = made(full=True)
    query, items = queries(inputs.log)[1], np.arange(50)
    whole = describe(Evidence(Counters(inputs, spec), query), items)
    for group in ("pairs", "ease", "neighbours", "words", "clock", "demand", "own", "attributes"):
        counters = Counters(inputs, spec.model_copy(update={"without": (group,)}))
        found, names = describe(Evidence(counters, query), items), whole.names[::-1]
        kept = np.array([not name.startswith(group) for name in names])
        assert len(found.names) == kept.sum() < len(names)
        np.testing.assert_array_equal(as_matrix(found, names), as_matrix(whole, names) * kept[:, None])


def stored(inputs, spec, **changes):
    """With a ranker whose score is the sum of its features."""
    spec = spec.model_copy(update=changes)
    ones = np.ones(len(spec.features), dtype=np.float32)
    nothing = np.zeros(1, dtype=np.float32)
    network = RankerNetwork(-9 * ones, 9 * ones, ones, ones[None], nothing, nothing)
    return replace(inputs, arrays={**inputs.arrays, "ranker": {**network._asdict(), "plan": spec.as_array()}})


@pytest.mark.parametrize("feature", ["own.luck", "luck.any", "own.count_of.cart", "attributes.same.colour"])
def test_a_stored_ranker_with_an_unknown_feature_is_refused(feature):
    _, inputs, spec = made(full=True)
    inputs = stored(inputs, spec, features=("own.any", feature, "own.count_of.buy", "attributes.same.brand"))
    with pytest.raises(ModelFolderError, match=f"lacks: {feature}. Upgrade recbole-vq"):
        with_ranker(build_scorer(inputs), inputs)


def test_an_unknown_group_is_refused_unless_it_was_left_out():
    _, inputs, spec = made(full=False)
    later = {"features": ("own.any",), "groups": (*spec.groups, "luck")}
    assert checked_spec(stored(inputs, spec, **later, without=("luck",))).features == ("own.any",)
    with pytest.raises(ModelFolderError, match="lacks: luck"):
        checked_spec(stored(inputs, spec, **later))


def test_a_known_feature_that_a_list_has_nothing_for_is_zero():
    _, inputs, spec = made(full=False)
    inputs = stored(inputs, spec, features=("clock.idle", "own.any", "own.weight", "words.0"))
    history = inputs.log.history(20)
    scores = with_ranker(build_scorer(inputs), inputs).score([Query(history, 20)])
    np.testing.assert_array_equal(scores.of(0, np.arange(ITEMS)), np.isin(np.arange(ITEMS), history.items))
