import json
from pathlib import Path

import faiss
import numpy as np
import pytest
from serving.folders import copy_of

import recbole_vq
from recbole_vq import SettingsError
from recbole_vq.serving import exporting
from recbole_vq.store.folder import read_folder


@pytest.mark.parametrize("vectors", [False, True])
@pytest.mark.parametrize("name", ["VQRecPlus", "DLPRPlus"])
def test_plain_faiss_finds_the_served_scores(name, vectors, monkeypatch):
    monkeypatch.setattr(exporting, "_ROWS_PER_BLOCK", 16)
    model = recbole_vq.load(folder := copy_of(name))
    model.remove_items("i3")
    model.export("out", vectors=vectors)
    items, users = (json.loads(Path(f"out/{kind}_ids.json").read_text()) for kind in ("item", "user"))
    if name == "DLPRPlus" and not vectors:
        distances, found = faiss.read_index_binary("out/items.faiss").search(np.load("out/user_codes.npy"), 39)
        scores = 1 - distances / 64
    else:
        scores, found = faiss.read_index("out/items.faiss").search(np.load("out/user_vectors.npy"), 39)
        scores = 0.5 + scores / 128 if name == "DLPRPlus" else scores
    exported = {
        (user, items[item]): score
        for user, *row in zip(users, found, scores, strict=True)
        for item, score in zip(*row, strict=True)
    }
    table = model.recommend(users=users, k=39)
    np.testing.assert_allclose(
        [exported[pair] for pair in zip(table["user_id"], table["item_id"], strict=True)], table["score"], atol=1e-4
    )

    content = read_folder(folder)
    if vectors:
        products = np.load("out/user_vectors.npy") @ np.load("out/item_vectors.npy").T
        np.testing.assert_allclose(
            np.take_along_axis(products, found, 1), (scores - 0.5) * 128 if name == "DLPRPlus" else scores, atol=1e-4
        )
    else:
        rows = [content.items.ids.index(item) for item in items]
        np.testing.assert_array_equal(np.load("out/item_codes.npy"), content.arrays["items"]["codes"][rows])
    assert "i3" not in items


def test_an_export_overwrites_nothing_and_a_failed_one_leaves_nothing(monkeypatch):
    model = recbole_vq.load(copy_of("DLPRPlus"))
    with pytest.raises(SettingsError, match="not an empty folder"):
        model.export("model")

    def full(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr(faiss, "write_index_binary", full)
    with pytest.raises(OSError, match="No space"):
        model.export("out")
    assert [path.name for path in Path().iterdir()] == ["model"]
