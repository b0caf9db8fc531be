import errno
import os
import pickle
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from serving.folders import as_new_export, copy_of, files, forked, forks, stale_files
from serving.shop import EARLY, ORDERS, content_of, exported_rows, stored_rows

import recbole_vq
from recbole_vq import DataError
from recbole_vq.serving.service import Service
from recbole_vq.store import opened
from recbole_vq.store.folder import read_folder, write_folder

USER = EARLY["Customer"].iloc[0]
LATER = 1_712_000_000


def pair(name):
    return [{"user_id": name, "item_id": item, "time": LATER, "id": f"{name} {item}"} for item in ("p1", "p2")]


def stored_pairs(folder="model"):
    counts = Counter(row[0] for row in (stored_rows(folder) - exported_rows(ORDERS)).elements())
    assert set(counts.values()) <= {2}
    return set(counts)


def test_an_answer_is_the_list_of_recommend(shop):
    service, model = Service(shop), recbole_vq.load(shop)
    for asked in ({"history": ["p1"]}, {"similar_to": "p2"}, {"history": [], "where": "brand:Acme"}):
        expected = model.recommend(**asked, k=4)[["item_id", "score", "text"]].to_dict("records")
        assert service.answer(**asked, k=4) == expected
    assert [row["item_id"] for row in service.answer(user=USER)] == model.recommend(users=USER)["item_id"].tolist()
    assert service.answer(user="nobody", history=["nothing"]) == service.answer(history=[]) == service.answer()


def test_questions_that_are_asked_together_each_get_their_own_answer(shop):
    service, users = Service(shop), [{"user": user} for user in EARLY["Customer"].unique()[:4]]
    others = [{"history": ["p1"], "k": 3}, {"similar_to": "p2"}, {}, {"user": USER, "where": "brand:Acme"}]
    others += [user | {"at_most_per": "brand:1"} for user in users[:2]]
    questions = [*users[:2], *others, *users[2:]]
    first, bad, *rest = service.answer_each([questions[0], {"user": USER, "k": 0}, *questions[1:]])
    assert "k cannot be 0" in str(bad)
    for question, rows in zip(questions, [first, *rest], strict=True):
        alone = service.answer(**question)
        assert [row["item_id"] for row in rows] == [row["item_id"] for row in alone] != []
        assert [row["score"] for row in rows] == pytest.approx([row["score"] for row in alone], abs=1e-4)


def test_what_an_event_leaves_out_is_filled_in(shop):
    service, before = Service(shop), time.time()
    times = ["2024-04-01T19:33:20Z", "2024-04-01T21:33:20+02:00", datetime(2024, 4, 1, 19, 33, 20), "1712000000"]
    service.record([{"user_id": 7, "item_id": "new", "time": each, "kind": "BUY"} for each in times])
    service.record([{"user_id": "7.0", "item_id": "p1", "time": None}])
    newest, *older = Service(shop).history(7)
    assert older == [{"item_id": "new", "text": "", "time": LATER, "kind": "buy", "disliked": False}] * 4
    assert newest["kind"] == "view" and before <= newest["time"] <= time.time()
    assert read_folder(shop).events.weights[-5:].tolist() == [5, 5, 5, 5, 1]


def test_an_event_id_counts_once_in_any_process_and_after_a_fold(shop, monkeypatch):
    first, second = Service(shop), Service(shop)
    assert (first.record(pair("a") * 2), second.record(pair("a"))) == (2, 0)
    monkeypatch.setattr(opened, "FOLD_ABOVE", -1000)
    first.record(pair("b"))
    assert (second.record(pair("a") + pair("b") + pair("c")), Service(shop).record(pair("a"))) == (2, 0)
    assert stored_pairs() == {"a", "b", "c"}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("user_id", value) for value in (None, "", " a", 1.5, True, "x" * 1001, ["a"])),
        *(("time", value) for value in ("yesterday", float("nan"), -1e300, 1000 * LATER, True, 10**400, "01/02/2024")),
        ("kind", "wish"),
        ("kind", 5),
        ("weight", float("inf")),
        ("basket", {}),
        ("colour", "red"),
    ],
)
def test_a_bad_event_is_named_and_stores_none_of_its_batch(shop, field, value):
    before = files(shop)
    with pytest.raises(DataError, match=rf"events\[2\].*{field}"):
        Service(shop).record([*pair("a"), {"user_id": "a", "item_id": "p1", field: value}])
    assert files(shop) == before


def test_too_many_events_are_refused(shop):
    with pytest.raises(DataError, match="at most 10,000"):
        Service(shop).record(pair("a") * 5001)


def test_finding_users_and_items(shop):
    service, liked = Service(shop), EARLY.query("Quantity > 0 and Action != 'return'")
    counts = liked["Customer"].value_counts()
    assert [row["events"] for row in service.find_users("", 3)] == counts.head(3).tolist()
    assert {row["user_id"] for row in service.find_users("MER-1")} == {user for user in counts.index if "-1" in user}
    assert service.find_items("p2", 1) == [{"item_id": "p2", "text": "thing 2", "retired": False}]
    assert {row["item_id"] for row in service.find_items("5 THING")} == {"p5", "p15", "p25"}


@forks
def test_a_kill_at_a_random_moment_loses_nothing_that_was_acknowledged(shop, monkeypatch):
    monkeypatch.setattr(opened, "FOLD_ABOVE", -40)
    service, acknowledged = Service(shop), set()
    service.record(pair("first"))
    for round_, delay in enumerate(np.random.default_rng(0).uniform(0, 0.04, 25)):
        reading, writing = os.pipe()

        def write(round_=round_, writing=writing):
            for number in range(10_000):
                service.record(pair(name := f"w{round_}-{number}"))
                os.write(writing, f"{name}\n".encode())

        child = forked(write)
        os.close(writing)
        with os.fdopen(reading) as names:
            acknowledged.add(names.readline().strip())
            time.sleep(delay)
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            acknowledged |= set(names.read().split())
        assert stored_pairs() >= acknowledged
    Service(shop).record(pair("last"))
    assert not stale_files(shop)


@forks
def test_a_full_disk_raises_and_loses_nothing(shop):
    def fill():
        import resource

        service, acknowledged = Service(shop), set()
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
        with pytest.raises(OSError) as failure:
            for name in map("w{}".format, range(500)):
                service.record(pair(name))
                acknowledged.add(name)
        assert failure.value.errno in (errno.ENOSPC, errno.EIO) and len(acknowledged) > 5
        assert service.history(name) == [] and service.answer(user=USER) and stored_pairs() == acknowledged
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        assert service.record(pair(name)) == 2 and stored_pairs() == acknowledged | {name}

    assert os.waitpid(forked(fill), 0)[1] == 0


@forks
def test_processes_that_are_forked_while_a_thread_writes_all_write(shop, monkeypatch):
    monkeypatch.setattr(opened, "FOLD_ABOVE", 100)
    service = Service(shop)

    def write(prefix):
        for number in range(20):
            assert service.record(pair(f"{prefix}{number}")) == 2
            assert len(service.answer(user=f"{prefix}{number}")) == 10

    with ThreadPoolExecutor(1) as pool:
        own = pool.submit(write, "a")
        children = [forked(lambda prefix=prefix: write(prefix)) for prefix in "bc"]
    own.result()
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0]
    assert stored_pairs() == {f"{prefix}{number}" for prefix in "abc" for number in range(20)}
    service.refresh()
    assert service.answer(history="p1") == Service(shop).answer(history="p1")


def test_a_pickle_needs_no_folder_and_goes_on_with_one(shop):
    model = recbole_vq.load(shop)
    model.remove_items("p1")
    pickled = pickle.dumps(model)
    shop.rename("away")
    copy = pickle.loads(pickled)
    pd.testing.assert_frame_equal(copy.recommend(users=USER, k=30), model.recommend(users=USER, k=30))
    Path("away").rename(shop)
    copy.remove_items("p2")
    assert recbole_vq.load(shop).info()["retired_items"] == 2


@pytest.mark.parametrize("how", ["written over", "renamed over", "linked"])
def test_a_new_model_is_taken_up_with_no_failed_request_and_no_lost_event(shop, how):
    content, path = content_of("Trending", ORDERS), Path("link" if how == "linked" else "model")
    if how == "linked":
        path.symlink_to("model")
    workers, acknowledged, done = [Service(path), Service(path)], [], threading.Event()

    def serve(number):
        while not done.is_set():
            workers[number].record(pair(name := f"w{number}-{len(acknowledged)}"))
            acknowledged.append(name)
            workers[1 - number].refresh()
            assert len(workers[1 - number].answer(user=name)) == 10

    def wait_for_events():
        count, deadline = len(acknowledged) + 6, time.monotonic() + 30
        while len(acknowledged) < count and time.monotonic() < deadline and not any(job.done() for job in jobs):
            time.sleep(0.01)

    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(serve, number) for number in range(2)]
        try:
            wait_for_events()
            write_folder(Path("new"), content)
            if how == "written over":
                as_new_export(path, content)
            elif how == "renamed over":
                path.rename("old")
                time.sleep(0.05)
                Path("new").rename(path)
            else:
                Path("next").symlink_to("new")
                Path("next").replace(path)
            wait_for_events()
        finally:
            done.set()
    for job, worker in zip(jobs, workers, strict=True):
        job.result()
        worker.refresh()
        assert worker.info()["model"] == "Trending"
    assert stored_pairs(path) == set(acknowledged)


def test_a_broken_folder_gets_one_warning_and_the_loaded_model_stays(shop, caplog):
    service = Service(shop)
    before = service.answer(user=USER)
    shutil.copy(shop / "manifest.json", "kept")
    (shop / "manifest.json").write_text("{")
    assert not service.refresh() and not service.refresh()
    assert len(caplog.records) == 1 and service.answer(user=USER) == before
    shutil.copy("kept", shop / "manifest.json")
    assert service.record(pair("a")) == 2


def test_batches_share_a_write_and_fail_alone(shop):
    first, bad, again = Service(shop).record_each([pair("a"), [*pair("b"), {"user_id": "b"}], pair("a") + pair("c")])
    assert (first, again) == ((2, 0, 0), (2, 2, 0)) and "events[2].item_id" in str(bad)
    assert stored_pairs() == {"a", "c"}


def test_words_that_were_indexed_are_indexed_again_before_a_new_snapshot_serves():
    service = Service(copy_of("DLPRPlus"))
    service.remove_users("u1")
    assert not service.source.served.has_indexed_words
    service.source.served.index_words()
    service.remove_users("u2")
    assert service.source.served.has_indexed_words
