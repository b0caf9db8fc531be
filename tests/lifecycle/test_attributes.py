"""An attribute has one type, from the file that first gave it through every later change."""

import json
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import pandas as pd
import pytest
from lifecycle.life import COLUMNS, MODEL, fit, log, refit

import recbole_vq
from recbole_vq import DataError, SettingsError

IDS = [f"i{number}" for number in range(20)]
GENRES = [["Film Noir", "Western"], ["Musical", "Film Noir"], ["Western"], ["Western", "Musical"], []] * 4
DAYS = [date(2023, 12, 13) + timedelta(days=9 * number) for number in range(20)]
IN_STOCK = [number % 3 > 0 for number in range(20)]
TYPES = {"genres": "list", "published": "date", "in_stock": "boolean", "price": "number", "brand": "text"}


def catalogue(**columns):
    usual = {"genres": GENRES, "published": DAYS, "in_stock": IN_STOCK, "price": range(20), "brand": "Acme, Inc."}
    return pd.DataFrame({"item": IDS, "title": "a film", **usual, **columns})


def shop(items=None, **options):
    return fit(log(), items=catalogue() if items is None else items, attributes=[*TYPES], **options)


def passing(model, **where):
    return set(model.recommend(history=[], k=100, where=where)["item_id"])


def chosen(flags):
    return {item for item, flag in zip(IDS, flags, strict=True) if flag}


def check(model):
    assert model.info()["attributes"] == TYPES
    assert passing(model, genres="western") == chosen("Western" in own for own in GENRES)
    assert passing(model, genres="Film Noir") == chosen("Film Noir" in own for own in GENRES)
    assert passing(model, published="2024-02..") == chosen(day >= date(2024, 2, 1) for day in DAYS)
    assert passing(model, in_stock=True) == chosen(IN_STOCK)
    assert passing(model, brand="acme, inc.") == set(IDS)


@pytest.mark.parametrize(
    ("genres", "published", "truths"),
    [
        ("|".join, "%Y-%m-%d", ("FALSE", "TRUE")),
        (", ".join, "%d/%m/%Y", ("no", "Yes")),
        (";".join, "%m/%d/%Y 09:30", ("f", "t")),
        (json.dumps, "%d %b %Y", ("N", "Y")),
        (repr, "%Y-%m-%dT12:00:00+02:00", (False, True)),
        (lambda own: "{" + ",".join(f'"{each}"' if " " in each else each for each in own) + "}", "%B %d, %Y", "ny"),
    ],
)
def test_every_spelling_in_a_csv_file_gives_the_same_lists(genres, published, truths):
    spelt = {
        "genres": [*map(genres, GENRES)],
        "published": [day.strftime(published) for day in DAYS],
        "in_stock": [truths[flag] for flag in IN_STOCK],
    }
    catalogue(**spelt).to_csv("items.csv", index=False)
    check(shop("items.csv"))


@pytest.mark.parametrize("name", ["items.parquet", "items.jsonl"])
def test_types_survive_prepare_train_and_update(name):
    table = catalogue()
    if name.endswith("parquet"):
        table.to_parquet(name)
    else:
        table.astype({"published": str}).to_json(name, orient="records", lines=True)
    events = log(each=30)
    assert set(events["item"]) == set(IDS)
    recbole_vq.prepare(events, **COLUMNS, items=name, attributes=[*TYPES], output="data/shop")
    recbole_vq.train("MostPop", dataset="shop", data_path="data", output="run", yardsticks=False)
    model = recbole_vq.load(MODEL)
    check(model)

    Path("later.csv").write_text("item,genres,published,in_stock,brand\ni0,Horror,31 Jan 2030,1,Acme|Bolt\n")
    model.update(items="later.csv")
    for where in ({"genres": "Horror"}, {"published": "2030"}, {"brand": "Bolt"}):
        assert passing(recbole_vq.load(MODEL), **where) == {"i0"}
    assert "i0" in passing(model, in_stock="true")


def test_a_later_file_is_read_in_the_spelling_of_the_first():
    first = catalogue(published=[f"{day:%d/%m/%Y}" for day in DAYS], genres=[*map(", ".join, GENRES)])
    model = shop(first)
    model.update(items=pd.DataFrame({"item": ["i0"], "published": ["01/02/2030"], "genres": ["Horror, War"]}))
    assert passing(model, published=date(2030, 2, 1), genres="War") == {"i0"}
    with pytest.raises(DataError, match="row 1.*neither true nor false"):
        model.update(items=pd.DataFrame({"item": ["i0"], "in_stock": ["perhaps"]}))


def test_a_token_sequence_has_several_values_unless_it_is_a_name():
    rows = [f"{item}\t{' '.join(each[-4:] for each in own)}\tAcme Corp" for item, own in zip(IDS, GENRES, strict=True)]
    Path("a.item").write_text("\n".join(["item_id:token\tclass:token_seq\tmaker:token_seq", *rows]))
    model = fit(log(), items="a.item", attributes="class,maker")
    assert model.info()["attributes"] == {"class": "list", "maker": "text"}
    assert passing(model, **{"class": "Noir"}) == chosen("Film Noir" in own for own in GENRES)


def test_dates_that_can_be_read_in_two_ways_are_refused_and_a_flag_settles_them():
    items = catalogue(published=["01/02/2024", "TBA"] * 10)
    with pytest.raises(DataError, match="two ways.*--date_order"):
        shop(items)
    assert passing(shop(items, date_order="dmy"), published="2024-02") == set(IDS[::2])


def test_a_flag_overrules_what_the_values_show():
    items = catalogue(genres=[*map("|".join, GENRES)])
    types = {"genres": "text", "published": "text", "price": "text", "brand": "list"}
    shop(items, attribute_types=",".join(map(":".join, types.items())))
    refit()
    model = recbole_vq.load(MODEL)
    assert model.info()["attributes"] == TYPES | types
    assert passing(model, genres="Western") == chosen(own == ["Western"] for own in GENRES)
    assert passing(model, brand="Inc.") == set(IDS)
    with pytest.raises(SettingsError, match="Only numbers and dates have ranges"):
        passing(model, published="2024-01-01..")
    with pytest.raises(SettingsError, match="size.*--attributes"):
        shop(attribute_types={"size": "text"}, output="other")
    with pytest.raises(SettingsError, match="price:money"):
        shop(attribute_types="price:money", output="other")


def test_conditions_agree_with_plain_comparisons():
    moments = [datetime(day.year, day.month, day.day, 23, 30) for day in DAYS]
    model = shop(catalogue(published=moments, price=[number % 2 for number in range(20)]))
    day = DAYS[5]
    in_paris = moments[5].replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=1)))
    for value, holds in [
        (f"..{day}", lambda own: own <= day),
        ((day, None), lambda own: own >= day),
        (str(day), lambda own: own == day),
        (in_paris, lambda own: own == day),
        (2023, lambda own: own.year == 2023),
        ({"2024-01", "2024-03", "2024-03-03"}, lambda own: own.month in (1, 3)),
    ]:
        assert passing(model, published=value) == chosen(map(holds, DAYS)), value
    assert passing(model, genres="Western|Musical") == chosen({"Western", "Musical"} <= {*own} for own in GENRES)
    assert passing(model, genres=["Musical", "Film Noir"]) == chosen({*own} - {"Western"} for own in GENRES)
    assert passing(model, in_stock="no") == chosen(not flag for flag in IN_STOCK)
    assert passing(model, price=True) == set(IDS[1::2])
    for where in ({"published": "soon"}, {"in_stock": "perhaps"}, {"published": "2024..2023-06"}):
        with pytest.raises(SettingsError, match="where"):
            passing(model, **where)


def test_a_cap_counts_an_item_for_each_of_its_values():
    model = shop()
    genres = dict(zip(IDS, GENRES, strict=True))
    expected, counts = [], Counter()
    for item in model.recommend(history=[], k=20)["item_id"]:
        if all(counts[genre] < 3 for genre in genres[item]):
            expected.append(item)
            counts.update(genres[item])
    assert len(expected) < 20
    assert model.recommend(history=[], k=20, at_most_per={"genres": 3})["item_id"].tolist() == expected


def test_one_attribute_changes_alone_and_a_new_one_outlives_new_exports():
    model = shop()
    model.remove_items(["i1"])
    new = {"on_sale": True, "tags": ["red", "wool"], "until": date(2031, 5, 6), "stock": 3, "colour": "Red"}
    model.add_items(["i1", "i2"], attributes={"i1": {"price": 500}, "i2": {"Price": 500, "brand": ["A", "B"], **new}})
    for price in (range(20), range(100, 120), range(200, 220), None):
        model = recbole_vq.load(MODEL)
        added = {"on_sale": "boolean", "tags": "list", "until": "date", "stock": "number", "colour": "text"}
        assert model.info()["attributes"] == TYPES | added | {"brand": "list"}
        assert passing(model, on_sale=True, tags="wool", until="2031", stock=3, colour="red") == {"i2"}
        assert "i1" not in passing(model, price=(0, None))
        if price:
            shop(catalogue(price=price), overwrite=True)
    model.update(items=pd.DataFrame({"item": ["i3"], "on_sale": ["yes"]}))
    assert passing(model, on_sale=True) == {"i2", "i3"}


@pytest.mark.parametrize(
    "wrong", [{"price": True}, {"published": "soon"}, {"in_stock": 2}, {"genres": [{}]}, {"a:b": 1}, {"user_id": 1}]
)
def test_a_value_of_another_type_is_refused_and_changes_nothing(wrong):
    model = shop()
    with pytest.raises(DataError, match="attributes: "):
        model.add_items(["i1"], attributes={"i1": {"brand": "Bolt", **wrong}})
    check(recbole_vq.load(MODEL))
