"""Items with no event. Each customer keeps to one kind of product, which only its text vector gives away."""

import shutil

import numpy as np
import pandas as pd
import pytest
from planted import SMALL, write_files

import recbole_vq
from recbole_vq.ranker.new_items import features
from recbole_vq.ranker.new_items.fitting import Example, fit_new_items
from recbole_vq.store.folder import read_folder

ITEMS, KINDS = 600, 40


def vectors_of(items, seed=1):
    centres = np.random.default_rng(0).standard_normal((KINDS, 16))
    return centres[np.asarray(items) % KINDS] + np.random.default_rng(seed).normal(0, 0.2, (len(items), 16))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    random, root = np.random.default_rng(0), tmp_path_factory.mktemp("kinds")
    rows = [
        (user, item, step)
        for user in range(600)
        for step, item in enumerate(random.choice(np.arange(user % KINDS, ITEMS, KINDS), 6, replace=False))
    ]
    files = write_files(root, "shop", inter=["user_id:token\titem_id:token\ttimestamp:float", *rows])
    np.save(root / "shop" / "vectors.npy", vectors_of(range(ITEMS)))
    settings = {**files, **SMALL, "item_vectors": "vectors.npy", "epochs": 0, "ranker_rehearsals": 0, "new_items": 0.1}
    return settings, recbole_vq.train("VQRank", **settings, output=str(root / "run")), pd.DataFrame(rows)


def test_withheld_items_train_nothing_and_are_found_about_as_often_as_the_others(shop):
    settings, run, rows = shop
    data = recbole_vq.create_dataset(recbole_vq.Config("VQRank", config_dict=settings))
    withheld = np.array(data.tokens("item_id"), dtype=int)[data.split.item_counts()[1:] == 0]
    assert 0.1 * rows[1].nunique() - 1 <= len(withheld) < 0.13 * ITEMS
    assert run.result["test_targets"]["new_items"] == rows[rows[2] == 5][1].isin(withheld).sum()
    assert run.result["test_new_items"]["recall@10"] > 0.7 * run.test["recall@10"] > 0.5
    assert len(read_folder(run.output / "model").events) == len(rows)
    assert recbole_vq.evaluate(run.output / "model")["test"] == pytest.approx(run.test, abs=1e-5)


def test_an_added_item_is_listed_for_those_it_suits_until_its_own_counts_take_over(shop, tmp_path):
    model = recbole_vq.load(shutil.copytree(shop[1].output / "model", tmp_path / "model"))
    model.add_items(["launch"], vectors=vectors_of([3], seed=2))
    lists = model.recommend(users=[*map(str, range(200))], explain=True)
    launched = lists[lists["item_id"] == "launch"]
    assert {*launched["user_id"].astype(int) % KINDS} == {3} and len(launched) >= 4
    assert launched["reasons"].str.startswith("new").all()

    alone = model.recommend(users="3", allow=["launch"])["score"]
    np.testing.assert_allclose(alone, launched.loc[launched["user_id"] == "3", "score"], atol=1e-4)
    model.update(pd.DataFrame({"user_id": ["43"], "item_id": ["launch"], "timestamp": [9]}))
    assert not model.recommend(users="3", allow=["launch"], explain=True)["reasons"][0].startswith("new")


def test_much_unsold_stock_does_not_crowd_out_what_sells(shop, tmp_path):
    model = recbole_vq.load(shutil.copytree(shop[1].output / "model", tmp_path / "model"))
    model.add_items([f"stock{item}" for item in range(2 * ITEMS)], vectors=vectors_of(range(2 * ITEMS), seed=3))
    lists = model.recommend(users=[*map(str, range(100))], k=5)
    assert lists["item_id"].str.startswith("stock").mean() < 0.15


@pytest.mark.parametrize("offset", [-300, 0, 300])
def test_the_odds_of_new_items_add_up_to_their_targets_however_far_from_zero_a_feature_lies(offset):
    random = np.random.default_rng(0)
    look_alikes = np.zeros((10, features._NEAREST[-1]), int)
    examples = []
    for values in random.standard_normal((150, 1, 10), dtype=np.float32):
        shares = np.float32(values[0] == values.max())
        examples.append(Example(features.Described(values + offset, look_alikes), shares, np.ones(10, np.float32), 0.5))
    reference = np.zeros(1, np.float32)
    network, level = fit_new_items(examples, [reference] * len(examples), seed=0)
    odds = [np.exp(network(example.described.with_chances(reference)) + level).sum() for example in examples]
    assert np.mean(odds) == pytest.approx(1 / 0.5, rel=1e-3)
