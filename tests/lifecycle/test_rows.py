"""A row means the same at every door, and is counted once however often it comes."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifecycle.life import DAY, MODEL, NOW, fit, history, log, rows_of, send, stored_rows

import recbole_vq
from recbole_vq import DataError
from recbole_vq.corpus.corpus import EXPORTED, UPDATED
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.pairing import UNPAIRED, Side, pair_events
from recbole_vq.serving.service import Service

QUICK = {"epochs": 1, "hidden_size": 16, "inner_size": 16}


@pytest.mark.parametrize("door", ["fit", "update", "live"])
@pytest.mark.parametrize(
    "odd", [{"weight": 0}, {"user": "undefined"}, {"item": "NULL"}, {"time": NOW + 40 * 365 * DAY}, {"time": -1e300}]
)
def test_a_row_that_means_nothing_enters_by_no_door(door, odd):
    export = log().assign(weight=1)
    row = {"user": "new", "item": "i1", "time": NOW - 100, "weight": 1} | odd
    try:
        if door == "fit":
            fit(pd.concat([export, pd.DataFrame([row])]), weight="weight")
        elif door == "update":
            fit(export, weight="weight").update(pd.concat([export, pd.DataFrame([row])]))
        else:
            fit(export, weight="weight")
            send(row["user"], row["item"], time=row["time"], weight=row["weight"])
    except DataError:
        assert "time" in odd
    assert not MODEL.exists() or stored_rows() == rows_of(export)


@pytest.mark.parametrize("seed", range(5))
def test_of_equal_rows_only_those_beyond_the_held_ones_are_new(seed):
    random = np.random.default_rng(seed)
    held, given = (Events(*random.integers(3, size=(2, 60)), 1.0 * random.integers(3, size=60)) for _ in range(2))
    sides = Side(held, np.full(60, EXPORTED, dtype=np.uint8)), Side(given, np.full(60, UPDATED, dtype=np.uint8))
    partners = pair_events(*sides, by_time=True)

    def rows(events):
        return [*zip(events.users.tolist(), events.items.tolist(), events.times.tolist(), strict=True)]

    paired = partners[partners != UNPAIRED]
    assert Counter(rows(given.take(partners == UNPAIRED))) == Counter(rows(given)) - Counter(rows(held))
    assert rows(held.take(paired)) == rows(given.take(partners != UNPAIRED)) and len(set(paired)) == len(paired)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%Y-%m-%d"])
@pytest.mark.parametrize("cut_first", [False, True])
def test_an_export_that_a_spreadsheet_has_cut_short_is_known_again(spelling, cut_first):
    whole = log().assign(time=lambda table: pd.to_datetime(table["time"], unit="s"))
    cut = whole.assign(time=whole["time"].dt.strftime(spelling))
    first, second = (cut, whole) if cut_first else (whole, cut)
    assert fit(first[:-9]).update(second)["events"] == 9


@pytest.mark.parametrize("door", ["update", "overwrite"])
@pytest.mark.parametrize(
    ("basket", "seconds_later", "events"), [("order-77", 9 * 3600, 1), (None, 40, 1), (None, 3600, 2)]
)
def test_an_order_that_came_live_and_is_exported_counts_once(door, basket, seconds_later, events):
    export = log().assign(order=lambda table: table["user"] + (table["time"] // DAY).astype(str))
    model = fit(export, basket="order")
    send("ann", time=NOW - DAY + 0.5, basket=basket)
    row = pd.DataFrame({"user": ["ann"], "item": "i1", "time": NOW - DAY + seconds_later, "order": "order-77"})
    for _ in range(2):
        model.update(row) if door == "update" else fit(pd.concat([export, row]), basket="order", overwrite=True)
        assert history("ann") == ["i1"] * events


@pytest.mark.parametrize("timed", [True, False])
def test_with_only_the_last_of_duplicates_kept_updates_give_what_one_export_does(timed):
    export = log().assign(vote=np.random.default_rng(0).choice([1, 2, -1], 240, p=[0.6, 0.3, 0.1]))
    export = export if timed else export.drop(columns="time")
    options = {"weight": "vote", "duplicates": "last", "in_order": not timed}

    def held(folder):
        service = Service(folder)
        users = export["user"].unique()
        return {(user, *event.values()) for user in users for event in service.history(user)}, service.info()["events"]

    model = fit(export[:150], **options)
    for rows in (export[150:200], export[180:], export):
        model.update(rows)
    fit(export, output="whole", **options)
    assert held(MODEL) == held("whole/model") and model.update(export)["events"] == 0


def test_the_unsold_items_of_the_catalogue_are_on_offer_with_codes():
    titles = [f"wool scarf, pattern {number % 25}" for number in range(30)]
    catalogue = pd.DataFrame({"item": [f"i{number}" for number in range(30)], "title": titles})
    model = fit(log(), "VQRecPlus", items=catalogue, code_positions=8, **QUICK)
    assert model.info()["items"] == 30 and model.info()["dataset"]["items"] == 20
    assert model.recommend(similar_to="i26", k=30).set_index("item_id")["score"]["i1"] == pytest.approx(1)
    assert recbole_vq.fit(MODEL, quiet=True).info()["items"] == 30


@pytest.mark.parametrize("each", [2, 3])
def test_a_log_of_very_short_histories_is_fitted_and_learned_from(each):
    rows = [
        (f"u{user}", f"i{(user + step) % 40}", NOW - DAY + 1000 * step) for user in range(600) for step in range(each)
    ]
    model = fit(pd.DataFrame(rows, columns=["user", "item", "time"]), "VQRank", **QUICK)
    result = json.loads(Path("run/result.json").read_text())
    assert result["test"]["recall@10"] > 0.9 and 140 < result["protocol"]["test_users"] < 160
    assert model.recommend(history=["i7"], k=1)["item_id"][0] == "i8"
