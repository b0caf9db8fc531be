"""Filters, caps and reasons, against a plain reading of the unfiltered list."""

import io
from collections import Counter

import pandas as pd
import pytest
from serving.folders import copy_of
from serving.shop import BRANDS, EARLY, PRICES, exported_rows, folder_of

import recbole_vq
from recbole_vq import DataError, SettingsError
from recbole_vq.cli import main
from recbole_vq.serving.service import Service

RETURNS = EARLY.query("Action == 'return' and Quantity > 0")
USER = RETURNS["Customer"].iloc[0]
DISLIKED = set(RETURNS.query("Customer == @USER")["Code"])


def listed(model, **asked):
    return model.recommend(**asked)["item_id"].tolist()


@pytest.mark.parametrize("asked", [{"users": USER}, {"history": []}, {"similar_to": "p3"}])
@pytest.mark.parametrize(
    ("where", "passes"),
    [
        (None, lambda item: True),
        ({"Brand": "acme"}, lambda item: BRANDS[item] == "Acme"),
        (
            ["brand:Acme", "brand:Bolt", "price:..20"],
            lambda item: BRANDS[item] in ("Acme", "Bolt") and PRICES[item] <= 20,
        ),
        ({"price": (10, None), "brand": ["Cask", "cask"]}, lambda item: BRANDS[item] == "Cask" and PRICES[item] >= 10),
        (["price:5..", "price:..30"], lambda item: 5 <= PRICES[item] <= 30),
        ({"price": {5, 7.5}}, lambda item: item in ("p2", "p3")),
    ],
)
def test_filters_and_caps_act_before_the_cut(shop, asked, where, passes):
    model = recbole_vq.load(shop)
    passing = [item for item in listed(model, **asked, k=100) if passes(item)]
    assert passing
    for k in (1, 4, 100):
        assert listed(model, **asked, where=where, k=k) == passing[:k]
        for most in (1, 2):
            places = [Counter(map(BRANDS.get, passing[:at]))[BRANDS[item]] for at, item in enumerate(passing)]
            spread = [item for item, place in zip(passing, places, strict=True) if place < most or not BRANDS[item]]
            assert listed(model, **asked, where=where, at_most_per={"brand": most}, k=k) == spread[:k]


def test_a_cap_reaches_as_deep_as_it_must(shop):
    service = Service(shop)
    order = [row["item_id"] for row in service.answer(user=USER, k=100)]
    items = pd.DataFrame({"Code": order, "Brand": ["same"] * (len(order) - 1) + ["other"]})
    model = recbole_vq.load(shop)
    model.update(items=items)
    assert listed(model, users=USER, k=3, at_most_per="brand:1") == [order[0], order[-1]]


def test_dislikes_are_never_listed(shop):
    model = recbole_vq.load(shop)
    assert set(listed(model, users=USER, k=100, exclude_seen=False)) == set(EARLY["Code"]) - DISLIKED
    assert listed(model, users=USER, candidates=DISLIKED) == []
    best = listed(model, history=[])[0]
    Service(shop).record([{"user_id": "cross", "item_id": best, "kind": "return", "time": "2024-03-20"}])
    model.refresh()
    assert listed(model, users="cross", k=5) == listed(model, history=[], k=6)[1:]


def test_an_empty_history_gets_what_sells_now(shop):
    sales = Counter()
    latest = max(row[2] for row in exported_rows(EARLY))
    strongest = Counter()
    for user, item, time, _, weight in exported_rows(EARLY):
        strongest[user, item] = max(strongest[user, item], weight * 0.5 ** ((latest - time) / (14 * 86_400)))
    for (_, item), weight in strongest.items():
        sales[item] += weight
    assert listed(recbole_vq.load(shop), history=[]) == [item for item, _ in sales.most_common(10)]


@pytest.mark.parametrize("name", ["VQRecPlus", "DLPRPlus"])
def test_a_fresh_history_counts_as_recorded_events_do(name):
    model, fresh = recbole_vq.load(copy_of(name)), ["i20", "i21", "i22", "i23"]
    plain, on_top = model.recommend(users=["u1", "u2"]), model.recommend(users=["u1", "u2"], history={"u2": fresh})
    pd.testing.assert_frame_equal(
        on_top[10:].reset_index(drop=True), model.recommend(users="u2", history=fresh), atol=1e-4
    )
    Service("model").record([{"user_id": "u2", "item_id": item} for item in fresh])
    assert model.refresh() and not model.refresh()
    pd.testing.assert_frame_equal(model.recommend(users=["u1", "u2"]), on_top, atol=1e-4)
    assert on_top["item_id"][10:].tolist() != plain["item_id"][10:].tolist()


def test_candidates_all_come_back_in_order_seen_or_not():
    model, given = recbole_vq.load(copy_of("VQRecPlus")), [f"i{item}" for item in range(0, 40, 2)]
    expected = [item for item in listed(model, users="u1", k=40, exclude_seen=False) if item in given]
    assert listed(model, users="u1", candidates=given) == expected
    assert listed(model, users="u1", candidates=given, k=10) == expected[:10]
    assert len(listed(model, users="u1", candidates=given, exclude_seen=True)) < 20


def test_deny_by_user():
    model = recbole_vq.load(copy_of("VQRecPlus"))
    first, second = listed(model, users="u1", k=11), listed(model, users="u2")
    assert listed(model, users=["u1", "u2"], deny={"u1": [first[0]]}) == first[1:] + second
    everyone = pd.concat(model.recommend_all(deny={"u1": first[0]})).groupby("user_id")["item_id"].agg(list)
    assert (everyone["u1"], everyone["u2"]) == (first[1:], second)
    with pytest.raises(DataError, match="deny has items for 'u3'"):
        model.recommend(users="u1", deny={"u3": ["i1"]})
    for asked in ({"history": "i1", "deny": {"i2": []}}, {"similar_to": "i1", "deny": {"i2": []}}):
        with pytest.raises(SettingsError, match="deny names users"):
            model.recommend(**asked)
    with pytest.raises(SettingsError, match="not a mapping"):
        model.recommend(users="u1", allow={"i2": ["i1"]})


def test_reasons_name_items_and_true_counts(shop, capsys):
    assert main(["recommend", "model", "--history=p3", "--explain", "--where=brand:Acme", "--at_most_per=price:1"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert table["reasons"][0] == "often follows thing 3" and {*table["item_id"].map(BRANDS)} == {"Acme"}
    assert set(recbole_vq.load(shop).recommend(history=[], explain=True)["reasons"]) == {"popular now"}
    service = Service(folder_of("BuyAgain", EARLY, "again"))
    service.record(
        [{"user_id": "new", "item_id": "p1", "kind": "buy", "time": 1_712_000_000 + day * 86_400} for day in range(6)]
    )
    assert service.answer(user="new", k=1, explain=True)[0]["reasons"] == ["bought 6 times"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": {"colour": "red"}}, "no attribute 'colour'. Use one of 'Brand', 'Price'"),
        ({"where": "brand"}, "as in brand:Acme"),
        ({"where": 5}, "as in brand:Acme"),
        *(({"where": {"price": value}}, "holds numbers") for value in ("cheap", [1, 2, 3], None, True, "1..2..3")),
        ({"where": "price:20..5"}, "ends before"),
        ({"where": {"brand": (None, 20)}}, "holds text"),
        *(({"at_most_per": value}, "whole number") for value in ("brand:0", {"brand": 1.5}, "brand:two")),
        ({"explain": "yes"}, "True or False"),
    ],
)
def test_refusals(shop, options, message):
    with pytest.raises(SettingsError, match=message):
        recbole_vq.load(shop).recommend(users=USER, **options)
