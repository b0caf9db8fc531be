from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from planted import MINILM, SMALL
from serving.folders import ITEMS, copy_of, files, vectors

import recbole_vq
from recbole_vq import DataError, SettingsError
from recbole_vq.store.folder import read_folder


@pytest.fixture
def folder():
    return copy_of("VQRecPlus")


def scores(model, **asked):
    return model.recommend(**asked, k=1000).set_index("item_id")["score"]


def test_an_item_added_by_its_text_stands_in_for_the_item_with_that_text(ring):
    settings = ring | SMALL | {"item_vectors": None, "text_encoder": MINILM, "epochs": 1}
    folder = recbole_vq.train("VQRec", **settings).output / "model"
    model = recbole_vq.load(folder)
    model.add_items({"twin": " black\nguitar ", 7: "Stainless steel milk frother"})
    for each in (model, recbole_vq.load(folder)):
        listed = scores(each, history=["i1"])
        assert listed["twin"] == listed["i9"] != listed["7"]
        assert each.recommend(history="i1", allow="twin")["text"].tolist() == ["black guitar"]
        real, twin = (each.recommend(history=["i1", item], exclude_seen=False) for item in ("i9", "twin"))
        assert_frame_equal(real, twin, atol=1e-5)
    with pytest.raises(DataError, match="no text for the item 'blank'"):
        model.add_items({"blank": " "})


def test_a_new_item_gets_the_nearest_centroids_and_the_average_count(folder):
    model, before = recbole_vq.load(folder), read_folder(folder)
    old = scores(model, history="i1")
    model.add_items(["a", "b"], vectors=vectors(2))
    after, counts = read_folder(folder), before.arrays["items"]["training_counts"]
    quantiser, items = after.arrays["quantiser"], after.arrays["items"]
    cut = (vectors(2) @ quantiser["transform"] - quantiser["offset"]).reshape(2, 4, 1, -1)
    np.testing.assert_array_equal(items["codes"][40:], np.square(cut - quantiser["centroids"]).sum(3).argmin(2))
    assert items["training_counts"].tolist() == [*counts, *[round(counts.mean())] * 2]
    assert sorted(after.version.tie_order) == [*range(42)]
    np.testing.assert_array_equal(after.version.tie_order[:40].argsort(), before.version.tie_order.argsort())
    pd.testing.assert_series_equal(scores(model, history="i1").drop(["a", "b"]), old)
    assert scores(model, history=[])[["a", "b"]].tolist() == [0, 0]


def test_an_existing_id_is_updated_and_offered_again(folder):
    model = recbole_vq.load(folder)
    model.remove_items("i3")
    model.add_items(pd.Series({"i3": "teapot", "new": "mug"}), vectors=vectors(1).repeat(2, axis=0))
    assert model.info() | {"items": 41, "added_items": 1, "retired_items": 0} == model.info()
    row = model.recommend(similar_to="new", k=1).iloc[0]
    assert (row["item_id"], row["text"], row["score"]) == ("i3", "teapot", pytest.approx(1))


def test_replacing_the_catalogue(folder):
    model = recbole_vq.load(folder)
    model.add_items(["a", "b", "i1"], vectors=vectors(3), replace=True)
    assert sorted(scores(model, history="i2").index) == ["a", "b", "i1"]


@pytest.mark.parametrize("name", ["VQRecPlus", "DLPRPlus"])
def test_a_retired_item_is_never_listed_but_counts_in_a_history(name):
    model = recbole_vq.load(folder := copy_of(name))
    before = scores(model, history=["i1", "i2"])
    model.remove_items(["i2", "i3"])
    for each in (model, recbole_vq.load(folder)):
        pd.testing.assert_series_equal(scores(each, history=["i1", "i2"]), before.drop("i3"))
        for asked in ({"history": []}, {"similar_to": "i2"}, {"users": "u1", "allow": ITEMS, "exclude_seen": False}):
            assert sorted(scores(each, **asked).index) == sorted({*ITEMS} - {"i2", "i3"})
    model.remove_items(["i3", "nothing"], undo=True, unknown="skip")
    pd.testing.assert_series_equal(scores(model, history=["i1", "i2"]), before)
    model.remove_items(ITEMS)
    assert model.recommend(history={"a": "i1", "b": []}).empty


def test_threads_recommend_while_one_changes_the_items(folder):
    model = recbole_vq.load(folder)
    with ThreadPoolExecutor(1) as pool:
        changes = [pool.submit(model.add_items, [f"a{n}", f"b{n}"], vectors=vectors(2, n)) for n in range(5)]
        sizes = set()
        while not changes[-1].done():
            sizes.add(len(scores(model, history="i1")))
    assert sizes <= {39, 41, 43, 45, 47, 49}
    assert len(scores(model, history="i1")) == 49


@pytest.mark.parametrize(
    ("items", "given", "error", "message"),
    [
        ({"a": "mug"}, None, SettingsError, "precomputed vectors"),
        ({}, None, DataError, "empty"),
        (["a", "a"], vectors(2), DataError, "repeats 'a'"),
        *(([bad], vectors(1), DataError, "cannot be an id") for bad in ("", " a", "a\nb", "\ud800")),
        ({"a": None}, vectors(1), DataError, "None as its text"),
        ({"a": "x" * 1_000_001}, vectors(1), DataError, "longer than 1,000,000"),
        (pd.DataFrame({"a": []}), None, SettingsError, "set_index"),
        (["a"], vectors(2), DataError, "1 rows of 16"),
        (["a"], [["x"]], DataError, "no matrix"),
        (["a", "b"], vectors(2) * [[1], [np.nan]], DataError, "'b' holds NaN"),
    ],
)
def test_a_refused_change_changes_nothing(folder, items, given, error, message):
    before = files(folder)
    with pytest.raises(error, match=message):
        recbole_vq.load(folder).add_items(items, vectors=given)
    assert files(folder) == before


def test_a_binary_model_cannot_add_items():
    with pytest.raises(SettingsError, match="use VQRecPlus"):
        recbole_vq.load(copy_of("DLPRPlus")).add_items({"a": "mug"})
