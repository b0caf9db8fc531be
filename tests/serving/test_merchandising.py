"""Boosts, pins, pages and `where_not`, against a plain reading of the whole list."""

import io
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from serving.pages import kept, listed, scores
from serving.shop import BRANDS, EARLY, PRICES

import recbole_vq
from recbole_vq import DataError, SettingsError
from recbole_vq.cli import main
from recbole_vq.ranker import candidates
from recbole_vq.serving.boosts import log_odds_by_place
from recbole_vq.serving.service import Service

USER = EARLY["Customer"].iloc[0]
ACME = {"brand": "Acme"}


@pytest.fixture
def ranked(monkeypatch):
    """A ranker that takes only a few of the items as candidates, as in a large catalogue."""
    monkeypatch.setattr("recbole_vq.ranker.scorer.choose", lambda *given: candidates.choose(*given)[:8])
    return recbole_vq.load(kept("ranker"))


def test_under_the_ranker_a_boost_multiplies_odds_and_brings_in_items_that_were_no_candidates(ranked):
    plain = scores(ranked, users="customer-1", k=8)
    dear = listed(ranked, users="customer-1", k=99, where="price:80..")
    own = {item: scores(ranked, users="customer-1", candidates=[item])[item] for item in dear}
    assert own.keys() - plain.keys()
    others = {item: score for item, score in plain.items() if item not in own}
    found = scores(ranked, users="customer-1", k=99, boost=["price:80..:1000", "price:80..:3"])
    assert {item: found[item] for item in others} == pytest.approx(others, abs=1e-4)
    assert {item: found[item] - math.log(3000) for item in own} == pytest.approx(own, abs=1e-4)
    assert listed(ranked, users="customer-1", k=1, boost="price:80..:3e9") == [max(own, key=own.get)]
    assert scores(ranked, users="customer-1", k=8, boost="price:80..:1") == plain


@pytest.mark.parametrize("asked", [{"users": USER}, {"similar_to": "p3"}, {"cart": "p3", "allow": ["p1", "p4", "p8"]}])
@pytest.mark.parametrize("by", [2.3, 0.21])
def test_without_a_ranker_a_boost_divides_places(shop, asked, by):
    model = recbole_vq.load(shop)
    asked = asked | {"k": 5} if "cart" in asked else asked | {"k": 99}
    plain = model.recommend(**asked)
    # Items that follow the model's own have its lowest score, and stay behind.
    plain = plain["item_id"][~plain["score"].duplicated()].tolist() if "cart" in asked else plain["item_id"].tolist()
    places = {item: place / (by if BRANDS[item] == "Acme" else 1) for place, item in enumerate(plain, 1)}
    assert listed(model, **asked, boost=[{"where": ACME, "by": by}])[: len(plain)] == sorted(plain, key=places.get)


def test_what_sells_is_multiplied(shop):
    model = recbole_vq.load(shop)
    plain = scores(model, history=[], k=99)
    expected = {item: score * (2 if BRANDS[item] == "Acme" else 1) for item, score in plain.items()}
    assert scores(model, history=[], k=99, boost="brand:Acme:2") == pytest.approx(expected, rel=1e-5)


def test_places_are_those_of_a_plain_sort():
    random = np.random.default_rng(0)
    values = random.choice([-np.inf, -2.5, -1e-30, -0.0, 0.0, 1e-30, 3, 1e30], 200).astype(np.float32)
    ties = random.permutation(200)
    order = [item for item in np.lexsort((ties, -values)) if values[item] > -np.inf]
    odds = log_odds_by_place(values, ties)
    assert np.exp(-odds[order]) == pytest.approx(np.arange(1, len(order) + 1), rel=1e-5)
    assert np.isneginf(odds).sum() == 200 - len(order)


@pytest.mark.parametrize(
    "asked",
    [
        {"users": "customer-1"},
        {"history": []},
        {"similar_to": "p1"},
        {"users": "customer-2", "cart": ["p1"]},
        {"users": "customer-1", "only_seen": True},
        {"users": "customer-1", "query": "red thing"},
    ],
    ids=lambda asked: "-".join(asked),
)
def test_pages_join_up_into_the_one_long_list(ranked, asked):
    everything = {"pin": ["p9", "p30", "p8", "p12"], "at_most_per": {"brand": 4}, "boost": "brand:Bolt:5"}
    for rules in [{}, everything, *({name: value} for name, value in everything.items())]:
        whole = ranked.recommend(**asked, **rules, k=18)
        pages = [ranked.recommend(**asked, **rules, k=3, offset=offset) for offset in range(0, 18, 3)]
        pd.testing.assert_frame_equal(pd.concat(pages, ignore_index=True), whole)
        assert whole["item_id"].is_unique and whole["score"].is_monotonic_decreasing and len(whole) > 3
    assert ranked.recommend(**asked, offset=10**30).empty


def test_pins_come_first_count_under_caps_and_obey_what_the_call_rules_out(shop):
    model = recbole_vq.load(shop)
    plain = listed(model, history=["p1"], k=99)
    assert listed(model, history=["p1"], k=99, pin=["p8", "p2", "p8"]) == ["p8", "p2"] + [
        item for item in plain if item not in ("p8", "p2")
    ]
    capped = listed(model, history=["p1"], k=99, pin=["p8", "p4"], at_most_per="brand:1")
    assert [item for item in capped if BRANDS[item] == "Acme"] == capped[:2] == ["p8", "p4"]
    model.remove_items("p7")
    rules = {"exclude_seen": True, "deny": "p2", "cart": "p3", "where_not": ACME}
    found = listed(model, history=["p1"], k=99, pin=["p1", "p2", "p3", "p4", "p7", "p5"], **rules)
    assert found[0] == "p5" and not {"p1", "p2", "p3", "p4", "p7"} & {*found}


def test_a_pin_overrules_the_models_habit_of_hiding_earlier_items():
    model = recbole_vq.load(kept("untimed"))
    assert "p1" not in listed(model, history=["p1"], k=99)
    table = model.recommend(history=["p1"], pin="p1", explain=True)
    assert (table["item_id"][0], table["reasons"][0]) == ("p1", "pinned")


@pytest.mark.parametrize(
    ("where_not", "fails"),
    [
        ({"brand": ["acme", "Bolt"]}, lambda item: BRANDS[item] in ("Acme", "Bolt")),
        (["price:..5", "price:50.."], lambda item: PRICES[item] <= 5 or PRICES[item] >= 50),
        ({"brand": "Cask", "price": (10, 20)}, lambda item: BRANDS[item] == "Cask" or 10 <= PRICES[item] <= 20),
    ],
)
def test_where_not_drops_an_item_for_any_one_condition_and_keeps_missing_values(shop, where_not, fails):
    model = recbole_vq.load(shop)
    expected = [item for item in listed(model, history=["p1"], k=99) if not fails(item)]
    assert listed(model, history=["p1"], k=99, where_not=where_not) == expected and "p7" in expected


def test_a_value_that_no_item_has_follows_unknown(shop, caplog):
    model = recbole_vq.load(shop)
    service = Service(shop)
    plain = listed(model, users=USER)
    for option, value, skipped in [
        ("where", "brand:Acne", []),
        ("where_not", "brand:Acne", plain),
        ("boost", "brand:Acne:2", plain),
    ]:
        with pytest.raises(DataError, match=f"{option}: no item has the Brand 'acne'. The nearest values are 'Acme'"):
            model.recommend(users=USER, **{option: value})
        assert listed(model, users=USER, unknown="skip", **{option: value}) == skipped
        assert [row["item_id"] for row in service.answer(user=USER, **{option: value})] == skipped
    assert caplog.text.count("no item has") == 3
    with pytest.raises(DataError, match="Price 5.1. The nearest values are 5.0, 7.5, 2.5"):
        model.recommend(users=USER, where={"price": 5.1})
    assert listed(model, users=USER, where="price:5.1..5.2") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"boost": value}, "as brand:Acme:2") for value in ("brand:Acme", "brand:Acme:x", 2, {"brand": 2})),
        *(({"boost": {"where": ACME, "by": by}}, "factor") for by in (0, -1, math.nan, math.inf, True, "2", 10**400)),
        ({"boost": "colour:red:2"}, "boost: the model has no attribute"),
        ({"where_not": "price:cheap"}, "where_not: Price holds numbers"),
        ({"offset": -1}, "from 0 up"),
        ({"exclude_seen": ["wish"]}, "no kind 'wish'. Use one of"),
        ({"only_seen": True, "exclude_seen": True}, "nothing to list"),
        ({"query": ["mug"]}, "Give text"),
        *(({"users": None, "similar_to": "p1", name: "buy"}, name) for name in ("cart", "query", "only_seen")),
    ],
)
def test_refusals(shop, options, message):
    with pytest.raises(SettingsError, match=message):
        recbole_vq.load(shop).recommend(**{"users": USER} | options)


def test_the_flags_and_every_users_lists_are_those_of_recommend(shop, capsys):
    flags = (
        "--cart=p1,p2 --exclude_seen=buy,return --offset=2 --where_not=brand:Cask --boost=brand:Acme:2 --pin=p9,p5,p3"
    )
    options = {
        "cart": ["p1", "p2"],
        "exclude_seen": ["buy", "return"],
        "offset": 2,
        "where_not": {"brand": "Cask"},
        "boost": [{"where": ACME, "by": 2}],
        "pin": ["p9", "p5", "p3"],
    }
    model = pickle.loads(pickle.dumps(recbole_vq.load(shop)))
    everyone = pd.concat(model.recommend_all(**options), ignore_index=True)
    assert everyone.query("user_id == @USER")["item_id"].tolist() == listed(model, users=USER, **options)
    assert main(["recommend", "model", "--all_users", *flags.split()]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(capsys.readouterr().out)), everyone, check_dtype=False)
