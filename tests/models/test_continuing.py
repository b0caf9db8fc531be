"""A fresh model takes the arrays of a folder, and trains on from them."""

import numpy as np
import pytest
from planted import SMALL, build

from recbole_vq import SettingsError

ITEMS, USERS = np.arange(40), np.arange(150)
TEXT = {**SMALL, "quantiser": "PQ", "epochs": 1}


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("VQRecPlus", TEXT),
        ("VQRecPlus", TEXT | {"item_embedding": "ids"}),
        ("UniSRec", TEXT),
        ("DLPRPlus", {"epochs": 5}),
        ("DLPR", {"epochs": 30}),
    ],
)
def test_it_starts_with_the_stored_models_scores_and_keeps_them(ring, model, settings):
    _, (train, valid, _), first = build(model, **ring, **settings)
    first.fit(train, saved=False)
    stored = first.evaluate(valid, load_best_model=False)
    _, (train, valid, _), second = build(model, **ring, **settings | {"epochs": 2})
    second.model.load_stored(first.model.stored_arrays(), ITEMS, USERS)
    assert second.evaluate(valid, load_best_model=False) == stored
    second.fit(train, saved=False)
    assert second.evaluate(valid, load_best_model=False)["ndcg@10"] > 0.9 * stored["ndcg@10"]


def test_only_rows_with_a_stored_code_are_taken(ring):
    model = build("DLPRPlus", **ring, code_length=8)[2].model
    before = model.item_codes.detach().clone()
    part = {"codes": np.array([[255], [0], [255]], dtype=np.uint8), "encoded": np.array([True, True, False])}
    model.load_stored({"items": part, "users": part}, np.array([1, -1, 2, 0, 3]), USERS)
    assert (model.item_codes != before).any(1).nonzero().flatten().tolist() == [1, 4]
    assert model.packed_codes()[1][[1, 4], 0].tolist() == [0, 255]


@pytest.mark.parametrize(("model", "settings"), [("ITQ", {}), ("DCF", {}), ("DLPR", {"binarisation": "median"})])
def test_a_model_that_needs_more_than_its_bits_refuses(ring, model, settings):
    fresh = build(model, **ring, **settings)[2].model
    with pytest.raises(SettingsError, match="Train it again"):
        fresh.load_stored(fresh.stored_arrays(), ITEMS, USERS)
