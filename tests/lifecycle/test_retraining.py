"""Training again keeps the model, its settings, and all that was done to the corpus."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifecycle.life import COLUMNS, DAY, MODEL, NOW, fit, history, log, refit, rows_of, send, stored_rows
from planted import SMALL, write_files

import recbole_vq
from recbole_vq import DataError, SettingsError
from recbole_vq.jobs import warm_start as further
from recbole_vq.jobs.pipeline import steps as pipeline
from recbole_vq.serving.service import Service
from recbole_vq.store.folder import read_folder, read_info


def result():
    return json.loads(Path("run/result.json").read_text())


def prices():
    items = read_folder(MODEL).items
    return dict(zip(items.ids, items.attributes["price"].tolist(), strict=True))


def test_the_model_and_what_its_user_gave_are_kept_until_they_say_otherwise():
    fit(log(), "DLPRPlus", code_length=16, epochs=2, recommend_seen=False, seed=5)
    refit(learning_rate=0.02)
    refit()
    info = read_info(MODEL)
    wanted = {"code_length": 16, "epochs": 2, "seed": 5, "learning_rate": 0.02, "recommend_seen": False}
    assert info["model"] == "DLPRPlus" and {key: info["settings"][key] for key in wanted} == wanted

    assert refit(model="PCTM").info()["recommend_seen"] is False
    assert read_info(MODEL)["given"]["seed"] == 5 and "learning_rate" not in read_info(MODEL)["given"]
    assert refit(recommend_seen=True).info()["recommend_seen"] is True
    assert result()["protocol"]["exclude_seen"] is False


def test_a_model_on_precomputed_vectors_is_trained_again_on_its_codes(ring):
    recbole_vq.train("VQRecPlus", **ring, **SMALL, epochs=1, output="run")
    model = recbole_vq.load(MODEL)
    model.add_items(["added"], vectors=np.ones((1, 16)))
    send("u1", "no code", time=30)

    def codes():
        content = read_folder(MODEL)
        stored = content.arrays["items"]
        rows = zip(content.items.ids, stored["codes"].tolist(), stored["encoded"], strict=False)
        return {item: code for item, code, is_encoded in rows if is_encoded}

    before = codes()
    refit()
    assert codes() == before and len(before) == 41 and history("u1")[-1] == "no code"
    assert read_info(MODEL)["settings"]["hidden_size"] == SMALL["hidden_size"]


def test_an_unordered_log_stays_unordered_and_later_events_keep_their_times():
    fit(log().drop(columns="time").drop_duplicates(), "MostPop")
    send("u1-id", time=NOW - 50)
    refit()
    assert "random order" in result()["protocol"]["split"]
    assert Service(MODEL).history("u1-id")[0]["time"] == NOW - 50


@pytest.mark.parametrize("name", ["counts", "bits", "mapped", "untimed", "ranker"])
def test_a_folder_of_the_last_release_is_trained_again_as_it_was(name):
    shutil.copytree(Path(__file__).parents[1] / "release/0.2.0/models" / name, MODEL)
    before, rows = recbole_vq.load(MODEL).info(), len(read_folder(MODEL).events)
    settings = read_info(MODEL)["settings"]
    after = refit().info()
    kept = ("model", "items", "retired_items", "users", "recommend_seen", "bytes_per_item", "attributes")
    assert {key: after[key] for key in kept} == {key: before[key] for key in kept} and after["events"] == rows
    assert read_info(MODEL)["settings"]["epochs"] <= max(settings["epochs"], 30)
    assert ("random order" in result()["protocol"]["split"]) == (name == "untimed")


def test_live_events_and_edits_outlast_any_run_of_retrainings():
    export = log().assign(price=2.5)
    fit(export, attributes="price").update(items=pd.DataFrame({"item": ["i2"], "price": [99.0]}))
    send("live", time=NOW - 90)
    for _ in range(2):
        refit()
        fit(export, attributes="price", overwrite=True)
    assert stored_rows() == rows_of(export) + rows_of(pd.DataFrame({"user": ["live"], "item": "i1", "time": NOW - 90}))
    assert prices()["i2"] == 99
    fit(export.assign(price=3.0), attributes="price", overwrite=True)
    assert prices()["i2"] == 3


def test_a_catalogue_that_turns_over_loses_nothing():
    old = log()
    model = fit(old)
    model.remove_users("u1-id")
    model.remove_items("i2")
    send("live")
    fit(log(prefix="n", seed=1), overwrite=True, force=True)
    assert history("u1-id") == [] and history("live") == ["i1"]
    model = fit(old, overwrite=True, force=True)
    assert "i2" not in set(model.recommend(history=[], k=99)["item_id"]) and history("u1-id") == []


def test_an_export_replaces_the_imported_rows_of_its_own_period():
    export = log()
    wrong, later = (
        log(seed=1, users=2),
        log(seed=2, users=2, end=NOW + 60 * DAY).assign(time=lambda t: NOW - 600 * t.index - 7),
    )
    model = fit(export)
    model.update(pd.concat([wrong[wrong["time"] < export["time"].max()], later]))
    fit(export[10:], overwrite=True)
    assert stored_rows() == rows_of(export[10:]) + rows_of(later)


@pytest.mark.parametrize("model", ["BPR", "Pop"])
def test_a_run_that_leaves_no_model_folder_does_not_take_the_place_of_one(model):
    recbole_vq.prepare(log(), output="dataset/d", **COLUMNS)
    recbole_vq.train("Trending", dataset="d", output="run")
    send("live")
    with pytest.raises(SettingsError, match="leaves none"):
        recbole_vq.train(model, dataset="d", epochs=1, output="run", overwrite=True)
    assert history("live") == ["i1"] and result()["model"] == "Trending"


@pytest.mark.parametrize("how", ["fit", "more epochs"])
def test_a_server_goes_on_writing_while_a_version_trains(ring, how, monkeypatch):
    recbole_vq.train("DLPRPlus", **ring, epochs=1, output="run")
    server, before = Service(MODEL), read_folder(MODEL)
    module = pipeline if how == "fit" else further
    publish = module.publish

    def after_some_changes(*arguments, **options):
        server.record([{"user_id": "meanwhile", "item_id": "new", "time": 50}])
        server.remove_users("u3")
        server.remove_items("i4")
        return publish(*arguments, **options)

    monkeypatch.setattr(module, "publish", after_some_changes)
    refit() if how == "fit" else recbole_vq.train_further(MODEL, 3)
    assert server.refresh() and server.info()["version"] == 2
    after = read_folder(MODEL)
    assert history("meanwhile") == ["new"] and server.info()["retired_items"] == 1
    assert after.user_ids == [*(user for user in before.user_ids if user != "u3"), "meanwhile"]
    assert len(after.arrays["users"]["codes"]) == len(before.user_ids) - 1


@pytest.mark.parametrize(("interval", "kept"), [("[4,inf)", "cde"), ("(4,inf)", "de"), ("[1,1];[5,5]", "ae")])
def test_update_holds_rows_to_the_interval_of_training(interval, kept):
    rows = [(f"u{row % 5}", f"i{row % 7}", 1_700_000_000 + 1000 * row, 5) for row in range(40)]
    data = write_files(Path("data"), "d", inter=["user_id:token\titem_id:token\ttimestamp:float\trating:float", *rows])
    recbole_vq.train("MostPop", **data, val_interval={"rating": interval}, output="run")
    refit()
    later = pd.DataFrame(
        {"user_id": "new", "item_id": [*"abcde"], "timestamp": 1_710_000_000, "rating": [1, 3.5, 4, 4.5, 5]}
    )
    recbole_vq.load(MODEL).update(later)
    assert history("new") == [*kept]
    with pytest.raises(DataError, match="no column 'rating'"):
        recbole_vq.load(MODEL).update(later.drop(columns="rating"))


def test_a_fitted_folder_is_its_own_data_set():
    fit(log(), "PCTM", refit=False)
    scores = result()["test"]
    assert recbole_vq.train(config_files="run/settings.yaml", output="again").test == scores
    Path("run/model").rename("moved")
    assert recbole_vq.evaluate("moved")["test"] == scores


def test_advice_names_no_file_that_is_not_there(caplog):
    export = log().assign(title=lambda table: ("clay pot " + table["item"]).where(table["item"] != "i3", ""))
    fit(export, "VQRecPlus", text="title", epochs=0, **SMALL)
    assert "1 items have no text" in caplog.text and "--text" in caplog.text and ".item" not in "".join(caplog.messages)
