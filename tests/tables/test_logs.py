import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_vq import DataError, SettingsError, prepare
from recbole_vq.corpus.readers.logs import read_log

ORDERS = """\
Who;Order;Code;Did;When;Name;Unit Price;Brand;Qty
17850.0;o1;A;Buy;25/01/1970;Big mug;2,50;Acme;1
17850.0;o1;B;view;25/01/1970;Pan;1.200,00;;1
17850.0;;A;dislike;26/01/1970;Big mug;2,50;Acme;1
9.0;o2;A;buy;27/01/1970;Big mug;3,00;Acme;1
9.0;o2;B;hover;27/01/1970;Pan;;;1
9.0;o3;B;buy;28/01/1970;broken;0;;-1
"""
OPTIONS = {
    **{"user": "who", "item": "code", "time": "when", "basket": "order", "kind": "did", "text": "name,brand"},
    **{"weights": "view:1,buy:5,dislike:-1,hover:0", "attributes": ["Unit Price", "brand"], "at_least": {"qty": 1}},
}
DAY = 86400


@pytest.fixture
def options():
    Path("orders.csv").write_text(ORDERS)
    prepare("orders.csv", output="shop", k_core=1, **OPTIONS)
    return json.loads(Path("shop/shop.recipe.json").read_text())["options"]


def test_baskets_kinds_weights_and_attributes_are_written(options):
    assert Path("shop/shop.inter").read_text().splitlines() == [
        "user_id:token\titem_id:token\ttimestamp:float\tbasket_id:token\tevent_kind:token\tevent_weight:float",
        f"17850.0\tA\t{24 * DAY}\to1\tbuy\t5",
        f"17850.0\tB\t{24 * DAY}\to1\tview\t1",
        f"17850.0\tA\t{25 * DAY}\t\tdislike\t-1",
        f"9.0\tA\t{26 * DAY}\to2\tbuy\t5",
    ]
    assert Path("shop/shop.item").read_text().splitlines() == [
        "item_id:token\tname:token_seq\tbrand_text:token_seq\tUnit Price:float\tbrand:token",
        "A\tBig mug\tAcme\t2.5\tAcme",
        "B\tPan\t\t1200\t",
    ]


def test_a_later_file_is_read_as_the_first_settled(options):
    Path("today.csv").write_text(ORDERS.splitlines()[0] + "\n5;o9;C;BUY;01/02/1970;Jug;1,200;12;1\n5;o9;D;buy;;;;;1\n")
    log = read_log("today.csv", options | {"k_core": 5})
    assert log.events.to_numpy().tolist() == [["5", "C", 31 * DAY, "o9", "buy", 5]]
    assert log.texts() == {"C": "Jug. 12"}
    assert log.attributes().to_dict("index") == {"C": {"Unit Price": 1.2, "brand": "12"}}
    assert log.report.dropped == {"no When": 1}


def test_a_later_frame_keeps_its_own_numbers_and_may_lack_text(options):
    row = {"Who": 5.0, "Order": 7, "Code": "C", "Did": "buy", "When": pd.Timestamp(DAY, unit="s"), "Qty": 1}
    log = read_log(pd.DataFrame([row | {"Unit Price": 1.234}]), options)
    assert log.events.to_numpy().tolist() == [["5", "C", DAY, "7", "buy", 5]]
    assert (log.texts(), log.items.to_dict()) == ({}, {"Unit Price": {"C": 1.234}})
    assert read_log(pd.DataFrame([row | {"Qty": 0}]), options).events.empty
    assert read_log(pd.DataFrame([row]).head(0), options).items.empty
    with pytest.raises(DataError, match="row 1: '40513.5'.*were dates"):
        read_log(pd.DataFrame([row | {"When": 40513.5}]), options)


def test_later_items_alone(options):
    assert read_log(None, options, items="shop/shop.item").items.shape == (2, 4)
    log = read_log(None, options, items=pd.DataFrame({"sku": ["C"], "Name": ["Jug"], "Brand": ["Zed"]}))
    assert (log.texts(), log.events.empty) == ({"C": "Jug. Zed"}, True)
    with pytest.raises(DataError, match="none of the columns"):
        read_log(None, options, items=pd.DataFrame({"sku": ["C"], "colour": ["red"]}))


def test_a_frame_gives_what_its_file_gives():
    Path("a.csv").write_text(
        "u,i,t,p\n17850,71053,2024-01-02 03:04:05,1.5\n,X1,2024-01-03,\n12345678901,X1,2024-01-03,2\n"
    )
    items = pd.DataFrame({"title": ["Mug", "Pan"], "zip": ["007", "8"]}, index=pd.Index([71053.0, "X1"], name="i"))
    frame = pd.read_csv("a.csv").assign(i=[71053, "X1", "X1"], t=lambda rows: pd.to_datetime(rows["t"], format="mixed"))
    named = {"user": "u", "item": "i", "time": "t", "attributes": "p,zip", "items": items}
    assert prepare("a.csv", output="a/d", **named) == prepare(frame, output="b/d", **named)
    for name in ("d.inter", "d.item"):
        assert Path("a/d", name).read_text() == Path("b/d", name).read_text()
    assert Path("a/d/d.item").read_text().splitlines()[1:] == ["71053\tMug\t007\t1.5", "X1\tPan\t8\t2"]


def test_items_are_matched_with_or_without_a_zero_fraction():
    events = pd.DataFrame({"u": ["a"], "i": ["7.0"]})
    prepare(events, user="u", item="i", items=pd.DataFrame({"i": [7], "title": ["Mug"]}), output="d")
    assert Path("d/d.item").read_text().endswith("\n7.0\tMug\n")


def test_dislikes_count_for_no_core():
    rows = [("a", "x", 1), ("a", "y", 1), ("b", "x", 1), ("b", "y", 1), ("b", "x", -1), ("c", "x", 1), ("c", "y", -1)]
    report = prepare(pd.DataFrame(rows), columns="u,i,w", user="u", item="i", weight="w", k_core=2, output="d")
    assert (report.kept, report.dislikes, report.dropped) == (5, 1, {"outside the 2-core": 2})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weights": "view:1,buy:5"}, "line 4: the Did 'dislike' has no weight"),
        ({"weights": "view:1,buy"}, "'buy' is not a name and a number"),
        ({"weights": {"view": np.nan}}, "not a name and a number"),
        ({"weights": "buy:1,Buy:2"}, "a kind twice"),
        ({"kind": None}, "--weights describes the --kind column"),
        ({"weight": "qty"}, "Leave one of them out"),
        ({"attributes": "colour"}, "no column 'colour'. Set --attributes"),
        ({"format": "jsnl"}, "--format cannot be 'jsnl'"),
        ({"k_core": 0}, "--k_core cannot be 0"),
        ({"duplicates": "all"}, "--duplicates cannot be"),
        ({"separator": ""}, "--separator cannot be"),
        ({"columns": "a,a"}, "a name of its own"),
        ({"user": ["who"]}, "Give one name"),
        ({"items": {"A": "Mug"}}, "a path or a pandas DataFrame"),
    ],
)
def test_wrong_options_are_named(changes, message):
    Path("orders.csv").write_text(ORDERS)
    with pytest.raises((DataError, SettingsError), match=message):
        prepare("orders.csv", output="shop", **OPTIONS | changes)
    assert not Path("shop").exists()


def test_a_stray_word_among_numbers_is_pointed_out(caplog):
    rows = pd.DataFrame({"u": "a", "i": list("xyz"), "price": ["1", "ask", "3"], "tags": [[0, 1], [], None]})
    prepare(rows, user="u", item="i", text="tags", attributes="price", output="d")
    assert "row 2: 'ask' in 'price' is not a number" in caplog.text
    assert Path("d/d.item").read_text().splitlines()[:2] == ["item_id:token\ttags:token_seq\tprice:token", "x\t0 1\t1"]


def test_a_spreadsheets_error_among_numbers_is_a_missing_number(caplog):
    rows = pd.DataFrame({"u": "a", "i": list("xyz"), "price": ["1", "#DIV/0!", "3"]})
    prepare(rows, user="u", item="i", attributes="price", output="d")
    assert Path("d/d.item").read_text() == "item_id:token\tprice:float\nx\t1\ny\t\nz\t3\n"
    assert "WARNING" not in caplog.text


def test_an_attribute_is_no_text_by_default_and_durations_are_seconds():
    events = pd.DataFrame({"u": ["a"], "i": ["x"], "watched": pd.to_timedelta(["90s"])})
    items = pd.DataFrame({"i": ["x"], "brand": ["Acme"]})
    prepare(events, user="u", item="i", weight="watched", items=items, attributes="brand", output="d")
    assert Path("d/d.item").read_text() == "item_id:token\tbrand:token\nx\tAcme\n"
    assert Path("d/d.inter").read_text().endswith("a\tx\t90\n")
