"""Removals, sign-ins and a store, as training and the routes meet them."""

import asyncio

import httpx
import pandas as pd
from lifecycle.life import MODEL, files_naming, fit, log
from store.cluster import benchmark, running_cluster

import recbole_vq
from recbole_vq.cli import main
from recbole_vq.server.app import create_app
from recbole_vq.server.settings import ServerSettings


def test_training_reads_no_removed_row_of_a_table_or_of_a_data_set():
    export = log()
    fit(export)
    assert main(["remove-events", str(MODEL), "--item=i0"]) == 0
    left = (export["item"] != "i0").sum()
    assert fit(export, overwrite=True).info()["dataset"]["interactions"] == left
    recbole_vq.prepare(export, user="user", item="item", time="time", output="dataset/shop")
    run = recbole_vq.train("MostPop", dataset="shop", output="run", overwrite=True, yardsticks=False)
    assert run.result["dataset"]["interactions"] == left


def test_a_visitor_who_signed_in_is_no_user_of_their_own():
    model = fit(log())

    async def merge(*bodies):
        transport = httpx.ASGITransport(create_app(ServerSettings(str(MODEL))))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            answers = [await client.post("/users/a%2Fb/merge", json=body) for body in bodies]
            return answers, (await client.get("/users?limit=99")).json()["users"]

    answers, found = asyncio.run(merge({"from": "u1-id"}, {"from": "u1-id"}, {"from": "null"}, {}))
    assert [answer.json().get("events", answer.status_code) for answer in answers] == [8, 0, 422, 422]
    assert len(found) == 30 and {"user_id": "a/b", "events": 8} in found
    assert model.merge_user("u2-id", into="u3-id") == 8 and model.info()["users"] == 29
    users = {*log()["user"], "a/b"} - {"u1-id", "u2-id"}
    assert set(pd.concat(model.recommend_all(exclude_seen=False))["user_id"]) == users
    assert set(model.audience("i1", exclude_seen=False)["user_id"]) == users
    assert fit(log(), overwrite=True).info()["dataset"]["users"] == 29


def test_fit_and_train_take_a_store_on_a_machine_that_has_no_model():
    store = running_cluster().new_store()
    fit(log(), store=store)
    assert main(["fit", "other/model", f"--store={store}", "--quiet"]) == 0
    recbole_vq.prepare(log(), user="user", item="item", time="time", output="dataset/shop")
    assert main(["--model=MostPop", "--dataset=shop", "--output=third", "--overwrite", f"--store={store}"]) == 0
    assert recbole_vq.load(MODEL).info()["version"] == 3
    assert not files_naming(benchmark("postgres_cluster").PASSWORD, ".")
