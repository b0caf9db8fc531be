import json

import pandas as pd
import pytest
from lifecycle.life import MODEL, NOW, fit, history, log, refit, rows_of, send, stored_rows
from planted import SMALL

import recbole_vq
from recbole_vq import ModelFolderError, SettingsError
from recbole_vq.cli import main
from recbole_vq.serving.service import Service
from recbole_vq.store.versions import KEPT_VERSIONS


def lists(model):
    return model.recommend(users=["u1-id", "u2-id"], k=20)


def test_versions_are_listed_with_their_scores_and_a_server_follows_a_rollback(capsys):
    first = lists(fit(log(), "DLPRPlus", epochs=2))
    server, scores = Service(MODEL), json.loads(MODEL.with_name("result.json").read_text())["test"]
    refit(model="PCTM")
    assert main(["versions", str(MODEL)]) == 0
    head, one, two = capsys.readouterr().out.splitlines()
    assert "ndcg@10" in head and f"{scores['ndcg@10']:.4f}" in one and "DLPRPlus" in one and two.startswith("2 *")
    assert server.refresh() and server.info()["model"] == "PCTM"

    assert main(["rollback", str(MODEL)]) == 0
    assert server.refresh() and (server.info()["model"], server.info()["version"]) == ("DLPRPlus", 1)
    pd.testing.assert_frame_equal(lists(recbole_vq.load(MODEL)), first)
    assert main(["rollback", str(MODEL)]) == 2 and "no version before 1" in capsys.readouterr().err
    assert main(["rollback", str(MODEL), "--to=2"]) == main(["versions", str(MODEL), "--json"]) == 0
    assert [(each["in_service"], each["test"]) for each in json.loads(capsys.readouterr().out)][0] == (False, scores)


def test_a_rollback_takes_back_the_import_and_nothing_else():
    good, ruined = log().assign(price=1.0), log(prefix="x", users=9, seed=1).assign(price=2.0)
    model = fit(good, attributes="price")
    model.remove_items("i3")
    model = fit(ruined, attributes="price", overwrite=True, force=True)
    later = pd.DataFrame({"user": ["a", "b"], "item": ["i1", "new"], "time": [NOW - 1007, NOW - 507]})
    model.update(later[:1], pd.DataFrame({"item": ["i1"], "price": [7.0]}))
    send("b", "new", time=NOW - 507)
    model.remove_items("i3", undo=True)
    model.remove_items("i1")

    for version, export in [(1, good), (2, ruined), (1, good)]:
        model.rollback(version)
        assert stored_rows() == rows_of(export) + rows_of(later)
        listed = set(model.recommend(history=[], k=99)["item_id"])
        assert listed == {*export["item"], "i3", "new"} - {"i1"}
    model.remove_items("i1", undo=True)
    assert model.recommend(history=[], where={"price": 7})["item_id"].tolist() == ["i1"]


def test_an_event_that_came_live_and_was_exported_counts_once_and_outlasts_that_export():
    export = log()
    fit(export)
    send("ann", time=NOW - 1000.25)
    model = fit(pd.concat([export, pd.DataFrame({"user": ["ann"], "item": "i1", "time": NOW - 1003})]), overwrite=True)
    for version in (2, 1, 2, 1):
        model.rollback(version)
        assert history("ann") == ["i1"]


def test_the_last_few_are_kept_and_a_rollback_skips_one_that_was_taken_back():
    model = fit(log(), "MostPop")
    for seed in range(KEPT_VERSIONS - 1):
        fit(log(seed=seed), "MostPop", overwrite=True, force=True)
    model.rollback(1)
    refit()
    assert [version["version"] for version in model.versions()] == [1, *range(3, KEPT_VERSIONS + 2)]
    assert len([*MODEL.glob("events-*")]) == KEPT_VERSIONS - 1
    assert model.rollback() == 1
    with pytest.raises(SettingsError, match="no version 2. Give one of 1, 3"):
        model.rollback(2)


def test_an_earlier_version_gets_codes_for_the_items_that_came_since():
    export = log().assign(title=lambda table: "clay pot number " + table["item"])
    fit(export, "VQRecPlus", text="title", epochs=0, **SMALL)
    model = refit(seed=1)
    model.add_items({"twin": "clay pot number i1", "i2": "clay pot number i5"})
    model.rollback()
    for item, like in {"twin": "i1", "i2": "i5"}.items():
        nearest = model.recommend(similar_to=item, k=1).iloc[0]
        assert (nearest["item_id"], nearest["score"]) == (like, pytest.approx(1))


def test_damage_to_an_earlier_version_stops_only_what_needs_it(capsys):
    fit(log(), "SparseEASE")
    model = refit(model="MostPop")
    next(MODEL.glob("ease-*")).write_bytes(b"")
    assert send("live") == 1
    with pytest.raises(ModelFolderError, match="ease-.*damaged"):
        model.rollback()
    assert main(["info", str(MODEL)]) == 2 and "ease-" in capsys.readouterr().err
    assert model.info()["version"] == 2
