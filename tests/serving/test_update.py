from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import build, write_files
from released import RELEASE, stored
from serving.folders import as_new_export, copy_of, files, first_format, vectors
from serving.shop import BRANDS, EARLY, LATE, OPTIONS, ORDERS, content_of, exported_rows, folder_of, stored_rows

import recbole_vq
from recbole_vq import DataError, SettingsError
from recbole_vq.cli import main
from recbole_vq.jobs.pipeline.model_export import folder_content
from recbole_vq.serving import limits
from recbole_vq.serving.service import Service
from recbole_vq.store import opened
from recbole_vq.store.folder import read_folder, write_folder

CUSTOMERS = sorted(set(ORDERS["Customer"]))


def all_scores(model):
    table = pd.concat(model.recommend_all(k=30))
    return table.set_index(["user_id", "item_id"])[["score", "text"]].sort_index()


def history(folder, user):
    return [event["item_id"] for event in Service(folder).history(user)[::-1]]


@pytest.mark.parametrize("name", ["MostPop", "Trending", "BuyAgain", "TIFUKNN", "PCTM"])
def test_an_updated_folder_scores_as_a_fresh_one(name, monkeypatch):
    monkeypatch.setattr(opened, "FOLD_ABOVE", 0)
    model = recbole_vq.load(folder_of(name, EARLY))
    all_scores(model)
    days = [rows for _, rows in LATE.groupby(LATE["Date"].dt.date)]
    for day in np.random.default_rng(0).permutation(len(days)):
        model.update(days[day])
    fresh = recbole_vq.load(folder_of(name, ORDERS, "fresh"))
    assert stored_rows("model") == stored_rows("fresh") == exported_rows(ORDERS)
    for each in (model, recbole_vq.load("model")):
        pd.testing.assert_frame_equal(all_scores(each), all_scores(fresh), rtol=1e-4, atol=1e-6)
    assert set(model.recommend(history=[], where="brand:Acme")["item_id"]) == {
        item for item, brand in BRANDS.items() if brand == "Acme"
    }


def test_rows_that_the_folder_has_change_nothing_and_repeats_in_a_file_count(shop):
    before, model = files(shop), recbole_vq.load(shop)
    assert model.update(EARLY)["known_events"] == exported_rows(EARLY).total()
    assert files(shop) == before
    LATE.to_csv("late.csv", index=False, date_format="%d/%m/%Y %H:%M")
    assert max(exported_rows(LATE).values()) > 1
    assert main(["update", "model", "late.csv"]) == 0
    after = files(shop)
    assert model.update("late.csv")["events"] == model.update(ORDERS)["events"] == 0
    assert files(shop) == after and stored_rows(shop) == exported_rows(ORDERS)
    row = LATE[LATE["Quantity"] > 0].head(1)
    copies = exported_rows(LATE)[next(iter(exported_rows(row)))]
    assert model.update(pd.concat([row] * (copies + 2)))["events"] == 2


def test_an_invoice_that_is_sent_in_two_parts_is_one_basket(shop):
    last = EARLY[EARLY["Quantity"] > 0].tail(1)
    recbole_vq.load(shop).update(last.assign(Date=last["Date"] + pd.Timedelta(minutes=1)))
    events = read_folder(shop).events
    assert events.baskets[-1] in events.baskets[:-1][events.times[:-1] == last["Date"].iloc[0].timestamp()]


@pytest.mark.parametrize("rule", ["same_time", "first"])
def test_the_rule_for_duplicates_is_remembered(rule):
    options = OPTIONS | {"duplicates": rule}
    recbole_vq.load(folder_of("MostPop", EARLY, options=options)).update(LATE)
    assert stored_rows("model") == stored_rows(folder_of("MostPop", ORDERS, "fresh", options=options))


def test_a_table_of_items_replaces_and_a_row_of_events_only_fills_gaps(shop):
    model = recbole_vq.load(shop)
    model.remove_items("p2")
    items = pd.DataFrame({"Code": ["p1", "p2", "x"], "Name": ["kettle", "", "mug"], "Price": [99, 98, None]})
    counts = model.update(LATE.assign(Name="damaged", Price=1000), items)
    assert (counts["items"], counts["changed_items"]) == (5, 3)  # p7 had no price.
    texts = model.recommend(history=[], k=99).set_index("item_id")["text"]
    assert texts[["p0", "p1", "p29", "x"]].tolist() == ["thing 0", "kettle", "damaged", "mug"] and "p2" not in texts
    assert model.recommend(history=[], where={"price": 99})["item_id"].tolist() == ["p1"]
    assert not any(model.update(items=items).values())


def test_the_atomic_names_serve_with_and_without_a_recipe(shop):
    row = {"user_id": ["new"], "item_id": ["p1"], "timestamp": [1_711_500_000], "event_kind": ["buy"]}
    recbole_vq.load(shop).update(pd.DataFrame(row))
    assert stored_rows(shop) - exported_rows(EARLY) == Counter([("new", "p1", 1_711_500_000, "buy", 5)])


def test_milliseconds_of_an_atomic_file_stay_milliseconds():
    rows = [(f"u{row % 5}", f"i{row % 7}", 1_700_000_000_000 + row) for row in range(40)]
    data = write_files(Path("data"), "ms", inter=["user_id:token\titem_id:token\ttimestamp:float", *rows])
    config, (train, _, _), trainer = build("MostPop", **data)
    write_folder(Path("model"), folder_content(config, trainer.model, train.dataset))
    model = recbole_vq.load("model")
    assert model.update("data/ms/ms.inter")["events"] == 0
    model.update(pd.DataFrame({"user_id": ["u1"], "item_id": ["new"], "timestamp": [1_700_000_000_050]}))
    assert history("model", "u1")[-1] == "new"


@pytest.mark.parametrize("name", ["VQRecPlus", "DLPRPlus"])
def test_timed_events_on_top_of_a_folder_that_stored_no_times(name, caplog):
    model = recbole_vq.load(folder := first_format(name))
    earlier, before = history(folder, "u1"), model.recommend(users="u1", exclude_seen=False)
    new = ["i30", earlier[0], "unseen", "i31", "i32", "i33", "i34"]
    rows = pd.DataFrame({"who": "u1", "item_id": new, "timestamp": range(1_700_000_000, 1_700_000_007)})[::-1]
    assert model.update(rows, user="who")["events"] == 7
    assert "no times for the events of its training" in caplog.text
    assert model.update(rows, user="who")["events"] == 0
    assert history(folder, "u1") == earlier + new
    after = model.recommend(users="u1", exclude_seen=False, k=41)
    assert after["item_id"][:10].tolist() != before["item_id"].tolist()
    assert after["item_id"].iloc[-1] == "unseen" and after["score"].is_monotonic_decreasing


def test_the_whole_log_is_recognised_by_a_folder_that_stored_no_times():
    folder = stored("dataset", "models/ITQ")
    assert recbole_vq.load(folder).update("dataset/shop/shop.inter")["events"] == 0
    assert files(folder) == files(RELEASE / "models/ITQ")


def test_a_new_item_gets_the_code_of_its_text():
    model = recbole_vq.load(stored("models/titles"))
    old = model.recommend(history=[], k=1).iloc[0]
    model.update(items=pd.DataFrame({"item_id": ["twin"], "title": [old["text"]]}))
    row = model.recommend(similar_to="twin", k=1).iloc[0]
    assert (row["item_id"], row["score"]) == (old["item_id"], pytest.approx(1))


def test_further_training_comes_after_the_events(shop, monkeypatch):
    calls = []
    monkeypatch.setitem(vars(recbole_vq), "train_further", lambda folder, n: calls.append((stored_rows(folder), n)))
    LATE.to_parquet("late.parquet")
    assert main(["update", "model", "--epochs=2", "late.parquet"]) == 0
    assert calls == [(exported_rows(ORDERS), 2)]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, SettingsError, "nothing to update"),
        ({"events": LATE, "epochs": -1}, SettingsError, "whole number"),
        ({"events": LATE, "k_core": 5}, SettingsError, "fixed"),
        ({"events": LATE, "usr": "x"}, SettingsError, "no option 'usr'"),
        ({"events": LATE.drop(columns="Date")}, DataError, "no column 'Date'"),
        ({"events": LATE.assign(Action="wish")}, DataError, "'wish' has no weight"),
        ({"events": LATE.assign(Date=pd.Timestamp("2224-01-01"))}, DataError, "more than a day ahead"),
        ({"events": ORDERS}, DataError, "at most 500 rows"),
        ({"events": LATE, "items": pd.DataFrame({"Code": ["p1"], "Colour": ["red"]})}, DataError, "none of the col"),
    ],
)
def test_a_refused_update_changes_nothing(shop, arguments, error, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPDATE_ROWS", 500)
    before = files(shop)
    with pytest.raises(error, match=message):
        recbole_vq.load(shop).update(**arguments)
    assert files(shop) == before


def test_an_erased_user_is_in_no_file_and_no_count(shop):
    model, gone = recbole_vq.load(shop), [CUSTOMERS[3], "customer-23-id"]
    model.update(LATE)
    assert all(any(user.encode() in data for data in files(shop).values()) for user in gone)
    assert main(["remove-users", "model", ",".join(gone)]) == 0
    assert not any(user.encode() in data for data in files(shop).values() for user in gone)
    assert model.update(ORDERS)["events"] == 0
    others = ORDERS[~ORDERS["Customer"].isin(gone)]
    assert stored_rows(shop) == exported_rows(others)
    fresh = recbole_vq.load(folder_of("PCTM", others, "fresh"))
    tables = (each.recommend(history="p1", k=30).set_index("item_id")["score"].sort_index() for each in (model, fresh))
    pd.testing.assert_series_equal(*tables)
    with pytest.raises(DataError, match="no user"):
        model.remove_users(gone[0])
    back = (
        LATE[LATE["Quantity"] > 0].head(1).assign(Customer=gone[0], Date=pd.Timestamp.now("UTC") + pd.Timedelta("1h"))
    )
    assert model.update(back)["users"] == 1


def test_erasure_takes_a_users_code_and_leaves_the_others_theirs():
    folder = copy_of("DLPRPlus")
    model, before = recbole_vq.load(folder), read_folder(folder)
    others = [user for user in before.user_ids if user != "u1"]
    lists = model.recommend(users=others)
    model.remove_users("u1")
    pd.testing.assert_frame_equal(model.recommend(users=others), lists)
    expected = np.delete(before.arrays["users"]["codes"], before.user_ids.index("u1"), axis=0)
    np.testing.assert_array_equal(read_folder(folder).arrays["users"]["codes"], expected)


@pytest.mark.parametrize("trained_on", ["the first export", "a later export"])
def test_a_retrained_model_keeps_the_changes(shop, trained_on):
    service, gone = Service(shop), CUSTOMERS[0]
    recbole_vq.load(shop).update(LATE, pd.DataFrame({"Code": ["x", "p1"], "Name": ["mug", "kettle"], "Price": [3, 4]}))
    service.remove_items("p2")
    service.remove_users(gone)
    content = content_of(
        "BuyAgain", EARLY if trained_on == "the first export" else ORDERS[ORDERS["Date"] < ORDERS["Date"].iloc[-40]]
    )
    meanwhile = {"user_id": "meanwhile", "item_id": "p1", "time": 1_712_000_000, "kind": "buy", "id": "e1"}
    assert service.record([meanwhile]) == 1
    as_new_export(shop, content)

    expected = exported_rows(ORDERS[ORDERS["Customer"] != gone]) + Counter(
        [("meanwhile", "p1", 1_712_000_000, "buy", 5)]
    )
    assert stored_rows(shop) == expected
    assert not any(gone.encode() in data for data in files(shop).values())
    assert service.record([meanwhile]) == 0 and service.info()["model"] == "BuyAgain"
    assert {row["item_id"]: row["text"] for row in service.answer(where="Price:3..5")} == {"x": "mug", "p1": "kettle"}
    assert recbole_vq.load(shop).update(ORDERS)["events"] == 0
    stored = read_folder(shop).events
    assert len(set(stored.baskets)) == ORDERS.query("Quantity > 0 and Customer != @gone")["Invoice"].nunique() + 1


def test_a_repeat_outlasts_retraining_where_there_are_no_times():
    folder = copy_of("DLPRPlus")
    trained, earlier = read_folder(folder), history(folder, "u1")
    Service(folder).record([{"user_id": "u1", "item_id": earlier[0]}])
    for _ in range(2):
        as_new_export(folder, trained)
        assert history(folder, "u1") == [*earlier, earlier[0]]


def test_an_edit_stays_until_the_training_data_changes_too(shop):
    def price_of_p1():
        items = read_folder(shop).items
        return items.attributes["Price"][items.ids.index("p1")]

    recbole_vq.load(shop).update(items=pd.DataFrame({"Code": ["p1"], "Price": [50]}))
    unchanged = content_of("MostPop", EARLY)
    for _ in range(2):
        as_new_export(shop, unchanged)
        assert price_of_p1() == 50
    as_new_export(shop, content_of("MostPop", EARLY.assign(Price=60)))
    assert price_of_p1() == 60


def test_items_that_came_with_vectors_keep_their_codes_in_a_model_that_is_written_again():
    folder = copy_of("VQRecPlus")
    trained, model = read_folder(folder), recbole_vq.load(folder)
    model.add_items(["a", "i3", "b"], vectors=vectors(3))
    before = model.recommend(history=["a", "i3"], k=99)
    as_new_export(folder, trained)
    pd.testing.assert_frame_equal(recbole_vq.load(folder).recommend(history=["a", "i3"], k=99), before, atol=1e-5)


def test_a_damaged_model_can_be_trained_over_and_its_files_are_kept(shop, caplog):
    trained = read_folder(shop)
    recbole_vq.load(shop).update(LATE)
    next(shop.glob("item_texts-*")).write_text("[")
    before = files(shop)
    as_new_export(shop, trained)
    assert stored_rows(shop) == exported_rows(EARLY) and "is truncated or damaged" in caplog.text
    assert files(next(shop.glob("unreadable-*"))) == before
    recbole_vq.load(shop).remove_users(read_folder(shop).user_ids[:1])
    assert f"{next(shop.glob('unreadable-*')).name} is a damaged earlier model" in caplog.text


@pytest.mark.parametrize(
    ("role", "sent", "refusal"),
    [
        ("user", ["17,850"], "the user '17,850' may be the model's '17850'"),
        ("item", ["7"], "the item '7' may be the model's '007'"),
        ("item", ["7.0"], "the item '7.0' may be the model's '007'"),
        ("item", ["7", "007"], ""),
        ("user", ["17850.0", "17,851"], ""),
    ],
)
def test_an_id_that_a_spreadsheet_has_respelt_is_refused(role, sent, refusal):
    rows = pd.DataFrame({"user": ["17850", "b"] * 5, "item": ["007", "b", "c", "d", "e"] * 2, "time": range(10)})
    model = recbole_vq.load(folder_of("MostPop", rows, options={name: name for name in rows}))
    with pytest.raises(DataError, match=refusal) if refusal else nullcontext():
        model.update(pd.DataFrame({"user": "b", "item": "b", "time": 10, role: sent}))
    assert model.info()["events"] == 10 + (0 if refusal else len(sent))


def test_a_spreadsheets_day_numbers_after_dates_are_refused_with_the_option_that_reads_them(shop):
    model, late = (
        recbole_vq.load(shop),
        LATE.assign(Date=(LATE["Date"] - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")),
    )
    with pytest.raises(DataError, match="--time_unit=sheet"):
        model.update(late)
    model.update(late, time_unit="sheet")
    assert stored_rows(shop) == exported_rows(ORDERS)
