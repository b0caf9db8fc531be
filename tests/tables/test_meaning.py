"""Rows mean what they say: missing ids, guests, orders, impossible dates and ratings."""

import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_vq import DataError, SettingsError, prepare
from recbole_vq.corpus.readers.ids import is_no_id
from recbole_vq.corpus.readers.logs import read_log
from recbole_vq.corpus.readers.preparing import read_to_prepare

DAY = 86400
START = 1_600_000_000


def shop(**columns):
    """30 users with 8 of 20 items each."""
    rng = np.random.default_rng(0)
    items = np.concatenate([rng.permutation(20)[:8] for _ in range(30)])
    rows = {"u": np.repeat(np.arange(101, 131), 8).astype(str), "i": items, "t": START + 3600 * np.arange(240)}
    return pd.DataFrame(rows | columns)


def read(rows, **options):
    return read_to_prepare(rows, "d", {"user": "u", "item": "i", "time": "t"} | options)


def later(log, rows):
    return read_log(rows, json.loads(json.dumps(log.recipe.to_json())))


@pytest.mark.parametrize("word", ["NULL", "null", "NaN", r"\N", "undefined", "(not set)", "None", "#N/A", "<NA>"])
def test_what_stands_for_no_id_is_no_user_or_item(word):
    rows = pd.DataFrame({"u": [word, "NA", "b", "Nancy"], "i": ["x", "x", word, "0"], "t": 1})
    log = read(rows, items=pd.DataFrame({"i": ["x", word], "title": "Mug"}))
    assert log.events[["user_id", "item_id"]].to_numpy().tolist() == [["NA", "x"], ["Nancy", "0"]]
    assert (log.report.dropped, list(log.listed)) == ({"no u": 1, "no i": 1}, ["x"])
    assert is_no_id(f" {word} ") and not any(map(is_no_id, ["NA", 0, "Nancy"]))


def test_an_id_with_and_without_its_zero_fraction_is_one_id():
    rows = pd.DataFrame({"u": ["7.0", "7", "8.0", "07.0"], "i": "x", "t": 1})
    assert read(rows).events["user_id"].tolist() == ["7", "7", "8.0", "07.0"]


@pytest.mark.parametrize(("guest", "count"), [("0", 240), ("-1", 30), ("99999", 30), ("Guest", 9), ("C4711", 240)])
def test_the_id_of_all_guests_is_no_customer(guest, count):
    rows = pd.concat([shop(), shop(u=guest).head(count)])
    log = read(rows)
    assert (log.report.users, log.report.dropped) == (30, {f"guest id {guest}": count})
    assert f"u: {guest!r} is taken for the id of all guests" in log.report.text()
    assert later(log, rows.tail(2)).events.empty
    assert read(rows, guests="none").report.users == 31


@pytest.mark.parametrize(("user", "count"), [("0", 20), ("C4711", 50)])
def test_a_good_customer_is_no_guest_unless_named(user, count):
    rows = pd.concat([shop(), shop(u=user).head(count)])
    log = read(rows)
    assert not log.report.dropped
    assert len(later(log, pd.concat([rows, shop(u=user)])).events) == 480 + count
    assert read(rows, guests=f"{user},101").report.users == 29


ORDERS = {"basket": "order", "kind": "status", "weights": "paid:1,refunded:0", "at_least": "total:10"}


def orders():
    order = np.arange(240) // 4
    status = np.where(order % 10, "paid", "refunded")
    return shop(order=order, t=START + order, status=status, total=np.where(order % 7, 50, 5)).astype(str)


@pytest.mark.parametrize("once", [["status"], ["u"], ["t"], ["total"], ["order", "u", "t", "status", "total"]])
def test_an_orders_cells_may_be_on_its_first_line_only(once):
    whole = read(orders(), **ORDERS).events.astype(object)
    rows = orders()
    rows.loc[rows.index % 4 > 0, once] = ""
    log = read(rows, **ORDERS)
    assert len(whole) == 184 and log.events.astype(object).equals(whole)
    assert f"{once[-1]}: named once for each order" in log.report.text()
    assert later(log, rows[4:6]).events.to_numpy().tolist() == whole[:2].to_numpy().tolist()


def test_an_orders_lines_need_not_be_adjacent():
    rows = orders()
    rows.loc[rows.index % 4 > 0, ["u", "status"]] = ""
    assert read(rows.sort_values("i"), **ORDERS).report.kept == 184


def test_gaps_are_not_filled_from_another_order_or_in_a_column_of_lines():
    rows = orders()
    rows.loc[[4, 5, 6, 7, 9, 13], "u"] = ""
    assert read(rows, basket="order").report.dropped == {"no u": 6}
    rated = orders().assign(stars=np.where(np.arange(240) % 16, "", "5"))
    assert read(rated, basket="order", at_least="stars:4").report.kept == 15


@pytest.mark.parametrize(
    ("stray", "reason"),
    [(time.time() + 40 * 365 * DAY, "in the future"), (time.time() + 9 * DAY, "in the future")]
    + [(0, "decades too early"), (-2208988800, "decades too early")],
    ids=["decades ahead", "days ahead", "1970", "1900"],
)
@pytest.mark.parametrize("as_dates", [False, True])
def test_a_time_that_cannot_be_is_dropped_and_counted(stray, reason, as_dates):
    rows = shop()
    rows.loc[[5, 6, 7], "t"] = int(stray), int(time.time()) + 9 * 3600, START - 15 * 365 * DAY
    if as_dates:
        rows["t"] = pd.to_datetime(rows["t"], unit="s").astype(str)
    log = read(rows)
    assert log.report.dropped == later(log, rows).report.dropped == {f"t {reason}": 1}


def test_a_later_table_of_impossible_times_alone_adds_nothing():
    assert later(read(shop()), shop(t="1900-01-01")).report.dropped == {"t decades too early": 240}


def test_a_log_with_a_calendar_of_its_own_is_kept_and_pointed_out(caplog):
    assert read(shop(t=int(time.time()) + DAY * np.arange(2, 242))).report.kept == 240
    assert "lie in the future" in caplog.text


def test_text_from_the_events_beside_a_catalogue():
    catalogue = pd.DataFrame({"i": range(20), "brand": "Acme", "price": 2.5})
    log = read(shop(name="Mug"), items=catalogue, text="name,brand", attributes="price")
    assert set(log.texts().values()) == {"Mug. Acme"} and set(log.items["price"]) == {2.5}
    assert set(later(log, shop(name="Jug")).texts().values()) == {"Jug"}
    assert set(read(shop(name="Mug"), items=catalogue, text="name").texts().values()) == {"Mug"}


@pytest.mark.parametrize(
    ("name", "low", "high", "cut"),
    [
        ("rating", [1, 2.5], [3, 4, 5], "3"),
        ("Book-Rating", [1, 5], [6, 8, 10], "6"),
        ("review_score", [1, 2], [3, 4, 5], "3"),
        ("overall", ["1.0 out of 5 stars", "2,5"], ["3/5", "5", ""], "3"),
        ("my_rating", [1, 2], [0, 0, 0, 4, 5], "3"),
        ("rating", [-1], [1, 1], "0"),
    ],
)
def test_low_ratings_are_dislikes(name, low, high, cut):
    rows = shop(**{name: np.resize(np.array(low + high, dtype=object), 240)})
    expected = np.resize([-1] * len(low) + [1] * len(high), 240).tolist()
    log = read(rows)
    assert log.events["event_weight"].tolist() == expected
    assert f"{name}: the users' own ratings. Below {cut} is a dislike" in log.report.text()
    assert later(log, rows[len(low) - 1 : len(low) + 1]).events["event_weight"].tolist() == [-1, 1]
    assert later(log, shop().head(1)).events["event_weight"].tolist() == [1]


def test_what_is_no_users_own_rating_is_left_alone():
    items = shop()["i"].to_numpy()
    varied = np.resize([1, 2, 3, 4, 5], 240)
    others = {
        "rating": [1 + items / 5, 1 + items % 5, 1 + items / 5 + varied / 100, "PG-13", [{"mean": 2}] * 240],
        "credit_rating": [np.arange(240) // 8 % 5],
        "avg_rating": [varied],
        "score": [varied * 17],
    }
    for name, columns in others.items():
        for column in columns:
            log = read(shop(**{name: column}))
            assert "event_weight" not in log.events and log.recipe.rating is None


def test_the_choice_on_ratings_can_be_overruled():
    rows = shop(rating=np.resize([1, 2, 3, 4, 5], 240), mark=np.resize([1, 5, 5], 240))
    assert read(rows, liked_from="4").report.dislikes == 144
    assert read(rows, rating="mark").report.dislikes == 80
    assert read(rows, rating="none").report.dislikes is None
    assert read(rows, at_least="rating:2").report.dislikes is None
    assert prepare(rows, user="u", item="i", output="d").dislikes is None
    assert prepare(rows, user="u", item="i", rating="auto", output="d").dislikes == 96
    assert Path("d/d.inter").read_text().splitlines()[1].endswith("\t-1")
    with pytest.raises(SettingsError, match="--rating"):
        read(shop(), liked_from=4)
    with pytest.raises(DataError, match="holds no ratings"):
        read(shop(mark="good"), rating="mark")


def test_a_liking_is_withdrawn_by_a_later_dislike_only():
    rows = [("a", "x", 3, -1), ("a", "x", 1, 1), ("a", "y", 1, -1), ("a", "y", 2, 1), ("b", "x", 1, 1)]
    log = read(pd.DataFrame(rows, columns=list("uitw")), weight="w")
    assert [tuple(row) for row in log.events.to_numpy()] == rows[:1] + rows[2:]
    assert log.report.dropped == {"disliked later": 1}


def test_the_last_row_is_chosen_before_it_is_filtered():
    rows = pd.DataFrame([("a", "x", 1, 5), ("a", "x", 2, 1), ("a", "y", 3, 1), ("a", "y", 4, 5)], columns=list("uitr"))
    log = read(rows, duplicates="last", at_least="r:4")
    assert log.events["timestamp"].tolist() == [4]
    assert log.report.dropped == {"duplicates": 2, "r below 4": 1}


def test_the_report_says_what_each_column_was_taken_for():
    rows = shop(t="25/03/2020", name="Mug", price=2, brand="Acme")
    assert read(rows, text="name", attributes="price,brand").report.text().splitlines()[-6:] == [
        "u: the users.",
        "i: the items.",
        "t: the times, dates, taken as UTC, dmy.",
        "name: the items' text.",
        "price: a number to filter by.",
        "brand: a text to filter by.",
    ]
