"""A log of long, unordered baskets with a few best-sellers, on which one rate for all parts learns only what sells."""

import numpy as np
import pytest
from planted import write_files

import recbole_vq

ITEMS, THEMES = 300, 10
QUICK = {"epochs": 8, "eval_step": 8, "train_batch_size": 256, "hidden_size": 128, "inner_size": 128}


@pytest.fixture(scope="module")
def baskets(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("baskets"), np.random.default_rng(0)
    popularity, rows = 1 / np.arange(10, ITEMS + 10), []
    for basket in range(350):
        chances = popularity * np.where(np.arange(ITEMS) % THEMES == basket % THEMES, 60, 1)
        items = random.choice(ITEMS, 20, replace=False, p=chances / chances.sum())
        rows += [(basket, item, step) for step, item in enumerate(random.permutation(items))]
    settings = write_files(root, "baskets", inter=["user_id:token\titem_id:token\ttimestamp:float", *rows])
    np.save(root / "baskets" / "vectors.npy", random.standard_normal((ITEMS, 32)).astype(np.float32))
    # A linear map can tell all the items apart only from as many dimensions.
    np.save(root / "baskets" / "wide.npy", random.standard_normal((ITEMS, ITEMS)).astype(np.float32) / ITEMS**0.5)
    return settings | {"item_vectors": "vectors.npy", "exclude_seen": True}


def gain(model, baskets, **settings):
    run = recbole_vq.train(model, **baskets | QUICK | settings)
    return run.test["recall@10"] / run.result["yardstick"]["test"]["recall@10"]


@pytest.mark.parametrize(("model", "rate"), [("VQRec", 0.02), ("VQRec", 0.1), ("VQRecPlus", 0.1)])
def test_training_is_safe_at_a_high_rate(baskets, model, rate):
    assert gain(model, baskets, learning_rate=rate, quantiser="PQ") > 5


@pytest.mark.parametrize("model", ["ZESRec", "UniSRec"])
def test_so_is_that_of_the_models_on_vectors(baskets, model):
    assert gain(model, baskets, learning_rate=0.02, item_vectors="wide.npy") > 3


def test_a_rate_that_no_weight_takes_is_named(baskets, caplog):
    recbole_vq.train("ZESRec", **baskets, epochs=0, learning_rate=0.02)
    assert "dense_rate_limit holds every weight to a rate of 0.003" in caplog.text


def test_one_rate_for_all_parts_stalls(baskets):
    one_rate = {"position_scale": 1.0, "dense_rate_limit": None}
    assert gain("VQRec", baskets, learning_rate=0.02, quantiser="PQ", **one_rate) < 4
