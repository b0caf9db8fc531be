"""A replay's scores are those of a real server that starts from the training events and is sent the rest."""

from pathlib import Path

import numpy as np
import pytest
from planted import SHOP_COLUMNS, SMALL, news_log, replayed
from server.running import listed, serving

import recbole_vq
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.folder import read_folder, write_folder


@pytest.mark.parametrize("with_text", [False, True])
def test_a_replay_scores_what_a_server_lists(with_text):
    log = news_log()
    valid_from, test_from = (int(log["when"].iloc[int(share * len(log))]) for share in (0.7, 0.94))
    recbole_vq.prepare(log, **SHOP_COLUMNS, **({"text": "title"} if with_text else {}), output="dataset/news")
    settings = {**SMALL, "epochs": 1, "split_by": "replay", "time_cutoffs": [valid_from, test_from]}
    if with_text:
        items = recbole_vq.create_dataset(recbole_vq.Config("VQRank", "news")).listed_items()
        topics = np.eye(16)[[int(item[1:]) % 5 for item in items]]
        np.save("vectors.npy", topics + np.random.default_rng(0).normal(0, 0.2, topics.shape))
        settings["item_vectors"] = "vectors.npy"
    run = recbole_vq.train("VQRank", dataset="news", **settings)
    assert run.result["ranker"]["served"] == "ranker"
    corpus, version = (content := read_folder(run.output / "model")).corpus, content.version
    assert ("new_items.donors" in version.arrays["ranker"]) == with_text
    write_folder(Path("live"), ModelFolder(corpus.take(corpus.events.times < valid_from), version))

    with serving("live") as server, server.client() as client:

        def send(rows):
            events = rows.rename(columns={"customer": "user_id", "product": "item_id", "when": "time"})
            body = {"events": events[["user_id", "item_id", "time"]].to_dict("records")}
            assert client.post("/events", json=body).is_success

        def list_for(user, earlier):
            # The folder names items that a server would first hear of by an event, unless it had their text.
            unheard_of = [] if with_text else [*set(log["product"]) - set(earlier["product"])]
            return listed(client, user=user, deny=unheard_of)

        send(log[log["when"].between(valid_from, test_from, inclusive="left")])
        live = replayed(log, test_from, list_for, send)

    assert live == pytest.approx({name: run.result[name]["ndcg@10"] for name in live}, abs=2e-3)
    assert len(live) == 3
    assert run.test["ndcg@10"] > run.result["yardstick"]["test"]["ndcg@10"]
