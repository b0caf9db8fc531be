"""What every way of training has in common."""

import json
from pathlib import Path

import pytest
from planted import SHOP_COLUMNS, SMALL, shop_orders

import recbole_vq

BRIEF = {"epochs": 1, "yardsticks": False}
FITS = ("whole", "sampled")


def test_every_way_of_training_gives_a_result_of_one_shape(ring):
    orders = shop_orders(users=40)
    runs = [
        recbole_vq.train("BPR", **ring, **BRIEF, output="stock"),
        recbole_vq.train("ITQ", **ring, **BRIEF, code_length=8, output="own"),
        recbole_vq.pretrain("VQRecPlus", datasets=["ring"], **SMALL | BRIEF | without_name(ring), output="source"),
    ]
    recbole_vq.fit(orders, **SHOP_COLUMNS, model="MostPop", quiet=True, output="whole")
    recbole_vq.fit(orders, **SHOP_COLUMNS, model="MostPop", quiet=True, sample=500, output="sampled")
    results = [run.result for run in runs] + [json.loads(Path(name, "result.json").read_text()) for name in FITS]
    assert len({(*sorted(result), *sorted(result["seconds"])) for result in results}) == 1


def without_name(settings):
    return {key: value for key, value in settings.items() if key != "dataset"}


@pytest.mark.parametrize(
    ("given", "hidden"), [({}, False), ({"exclude_seen": True}, True), ({"recommend_seen": False}, True)]
)
def test_earlier_items_are_hidden_in_both_the_scores_and_the_lists_or_in_neither(given, hidden):
    orders = shop_orders(users=40)
    recbole_vq.prepare(orders, **SHOP_COLUMNS, output="data/shop")
    run = recbole_vq.train("VQRecPlus", dataset="shop", data_path="data", item_embedding="ids", **SMALL | BRIEF | given)
    listed = recbole_vq.load(run.output / "model").recommend(users=["c1"], k=60)["item_id"]
    assert run.result["protocol"]["exclude_seen"] == hidden
    assert set(listed).isdisjoint(orders[orders["customer"] == "c1"]["product"]) == hidden


def test_a_published_protocol_is_kept_and_the_served_lists_get_scores_of_their_own():
    recbole_vq.prepare(shop_orders(users=40), **SHOP_COLUMNS, output="data/shop")
    settings = {"dataset": "shop", "data_path": "data", "yardsticks": False, "repeatable": True}
    ranked = recbole_vq.train("MostPop", **settings, exclude_seen=False, recommend_seen=False, output="ranked")
    hidden = recbole_vq.train("MostPop", **settings, exclude_seen=True, output="hidden")
    assert ranked.result["test_served"] == pytest.approx(hidden.test) != ranked.test
