import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import SHOP_COLUMNS, SMALL, shop_orders

import recbole_vq
from recbole_vq import SettingsError
from recbole_vq.cli import main
from recbole_vq.corpus.readers.preparing import read_to_prepare
from recbole_vq.corpus.rows import corpus_of_table
from recbole_vq.jobs.choices import choose
from recbole_vq.store.folder import read_folder

QUICK = {"hidden_size": 16, "inner_size": 16, "epochs": 1, "ranker_rehearsals": 300, "ranker_passes": 2}
FLAGS = [f"--{key}={value}" for key, value in (SHOP_COLUMNS | QUICK).items()]


def result_of(folder):
    return json.loads(Path(folder, "result.json").read_text())


def test_from_an_export_to_a_model_with_an_account_of_it(capsys):
    orders = shop_orders()
    orders.to_csv("orders.csv", index=False)
    assert main(["fit", "orders.csv", *FLAGS, "--output=shop"]) == 0
    printed, result = capsys.readouterr().out, result_of("shop")
    for words in (
        "rows read",
        "each basket is then predicted",
        "on repeats",
        "list what a user already had",
        "BuyAgain",
        "bought ",
    ):
        assert words in printed
    assert f"{result['test']['ndcg@10']:.4f}" in printed
    assert result["model"] == "VQRank"
    assert result["test"]["recall@10"] > 0.6
    content = read_folder(Path("shop/model"))
    assert content.arrays["items"]["training_counts"].sum() == len(content.events) == len(orders)
    favourite = orders[orders["customer"] == "c3"]["product"].mode()[0]
    assert favourite in [*recbole_vq.load("shop/model").recommend(users="c3", k=4)["item_id"]]

    model = recbole_vq.fit(orders, **SHOP_COLUMNS, **QUICK, output="same", quiet=True)
    assert capsys.readouterr().out == ""
    assert result_of("same")["test"] == result["test"]
    model.remove_users("c117")
    assert not [path for path in Path("same").rglob("*") if path.is_file() and b'"c117"' in path.read_bytes()]


@pytest.mark.parametrize("output", [[], ["--output=other"]])
def test_a_folder_is_fitted_again_from_its_own_events(output):
    orders = shop_orders()
    early = orders["when"] < orders["when"].quantile(0.9)
    model = recbole_vq.fit(orders[early], **SHOP_COLUMNS, model="BuyAgain", output="shop", quiet=True)
    model.update(orders[~early])
    model.remove_items("p1")
    assert main(["fit", "shop/model", "--model=TIFUKNN", *output]) == 0
    folder = "other" if output else "shop"
    assert result_of(folder)["dataset"]["interactions"] == len(orders)
    again = recbole_vq.load(f"{folder}/model")
    assert (again.info()["model"], again.info()["retired_items"]) == ("TIFUKNN", 1)
    assert again.update(orders)["events"] == 0


def test_a_log_with_nothing_but_users_and_items():
    pairs = shop_orders()[["customer", "product"]].drop_duplicates()
    model = recbole_vq.fit(pairs, user="customer", item="product", **QUICK, output="plain", quiet=True)
    assert "random" in result_of("plain")["protocol"]["split"]
    listed = model.recommend(users="c0")
    assert len(listed) == 10
    assert not listed["item_id"].isin(pairs[pairs["customer"] == "c0"]["product"]).any()


def next_items():
    rows = [(user, user + step, 10 * step + user) for user in range(20) for step in range(5)]
    return pd.DataFrame(rows, columns=["customer", "product", "when"])


@pytest.mark.parametrize(
    ("log", "split", "repeats"),
    [
        (shop_orders(), {"split_by": "basket"}, True),
        (next_items(), {}, False),
        (shop_orders(baskets=1), {}, False),
        (pd.concat([next_items()] * 2), {"split_by": "basket"}, False),
    ],
    ids=["baskets", "single events", "one basket each", "doubled rows"],
)
def test_choices_follow_the_log(log, split, repeats):
    events = corpus_of_table(read_to_prepare(log, "log", SHOP_COLUMNS), {}).events
    choices = choose(events, ordered=True, given=[], may_replay=False)
    assert choices["split"].settings == split
    assert choices["repeats"].settings == {"exclude_seen": not repeats, "recommend_seen": repeats}
    assert choose(events, ordered=True, given=["split_by", "minutes"]).keys() == {"repeats"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 1}, "Did you mean 'epochs'"),
        ({"model": "BPR"}, "gets no model folder"),
        ({"output": None}, "--output"),
        ({"user": "nobody"}, "nobody"),
    ],
)
def test_a_mistake_leaves_nothing_behind(options, message):
    with pytest.raises(recbole_vq.RecboleVQError, match=message):
        recbole_vq.fit(shop_orders(), **{**SHOP_COLUMNS, "output": "shop", **options})
    assert not [*Path().iterdir()]


def test_a_fitted_folder_is_replaced_only_when_asked():
    options = {**SHOP_COLUMNS, "output": "shop", "quiet": True}
    recbole_vq.fit(shop_orders(), model="MostPop", **options)
    with pytest.raises(SettingsError, match="--overwrite"):
        recbole_vq.fit(shop_orders(), model="Trending", **options)
    assert recbole_vq.fit(shop_orders(), model="Trending", overwrite=True, **options).info()["model"] == "Trending"


@pytest.mark.parametrize(
    ("name", "settings"),
    [("VQRecPlus", SMALL), ("VQRecPlus", {**SMALL, "item_embedding": "ids"}), ("DLPRPlus", {}), ("SparseEASE", {})],
)
def test_more_epochs_learn_what_only_the_new_events_show(ring, name, settings):
    """In the new events, i0 is always followed by the item that the model thought least likely."""
    run = recbole_vq.train(name, **ring, **settings, epochs=3)
    model = recbole_vq.load(run.output / "model")

    def listed():
        # Bits for a history are folded in from the log, so only the items' own show what training did.
        query = {"similar_to" if name == "DLPRPlus" else "history": ["i0"]}
        return [*model.recommend(**query, k=40)["item_id"]]

    last = listed()[-1]
    users = np.repeat([f"new{user}" for user in range(400)], 2)
    model.update(pd.DataFrame({"user_id": users, "item_id": ["i0", last] * 400, "timestamp": [20, 21] * 400}))
    assert listed()[-1] == last
    model.update(epochs=12)
    assert last in listed()[:3]
    assert model.info()["users"] == 550
