"""What holds across workers, kills, a full disk and a new model."""

import itertools
import re
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from server.running import PATIENCE, listed, pair, serving, start, until
from serving.folders import as_new_export
from serving.shop import EARLY, content_of, stored_rows

import recbole_vq
from recbole_vq.store.folder import write_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and sets another process's limits")


@pytest.fixture(scope="module")
def two(trained, tmp_path_factory):
    with serving(shutil.copytree(trained, tmp_path_factory.mktemp("two") / "model"), workers=2) as server:
        yield server


@pytest.fixture
def clients(two):
    with two.client() as first, two.client() as second:
        two.connect(first, two.workers[0])
        two.connect(second, two.workers[1])
        yield first, second


def events_by_user(folder, prefix):
    return Counter(row[0] for row in stored_rows(folder).elements() if row[0].startswith(prefix))


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return Counter({(row.name, *sorted(row.labels.values())): row.value for each in families for row in each.samples})


def heavy_libraries(process):
    return set(re.findall(r"/(torch|pandas|recbole|faiss)/", Path(f"/proc/{process.pid}/maps").read_text()))


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_change_at_one_worker_is_in_the_next_list_of_the_other(clients):
    first, second = clients
    for user in range(100, 105):
        assert first.post("/events", json=pair(user)).json()["stored"] == 2
        assert not {"p1", "p2"} & {*listed(second, user=f"{user}.0", exclude_seen=True, k=50)}
        assert second.post("/events", json=pair(user)).json() == {"stored": 0, "repeated": 2}
    first.delete("/items/p9")
    assert listed(second, allow=["p9"]) == []


def test_a_change_by_another_program_reaches_every_worker(two, clients):
    recbole_vq.load(two.folder).remove_items("p8")
    until(lambda: not any(listed(client, allow=["p8"]) for client in clients))


def test_each_worker_reports_the_metrics_of_all(two, clients):
    before = samples(clients[0])
    for count, client in zip((3, 4), clients, strict=True):
        for _ in range(count):
            listed(client)
        client.post("/events", json=pair("counted"))
        client.delete("/users/a-private-id")
    for client in clients:
        now = samples(client)
        added = now - before
        assert added["recbole_vq_requests_total", "/recommend", "200", "POST"] == 7
        assert added["recbole_vq_request_seconds_bucket", "+Inf", "/recommend", "POST"] == 7
        assert added["recbole_vq_requests_total", "/users/{id}", "404", "DELETE"] == 2
        assert added["recbole_vq_events_stored_total",] == added["recbole_vq_events_repeated_total",] == 2
        assert now["recbole_vq_model_events",] == stored_rows(two.folder).total()


def test_events_that_arrive_together_each_get_their_own_answer(two):
    def send(number):
        body = pair(f"together{number // 2}")
        body["events"][1]["kind"] = "wish" if number % 5 == 0 else "buy"
        return client.post("/events", json=body)

    with two.client() as client, ThreadPoolExecutor(10) as pool:
        responses = [*pool.map(send, range(40))]
    assert [response.status_code for response in responses] == [422, 200, 200, 200, 200] * 8
    assert all(response.json()["detail"].startswith("events[1].kind") for response in responses[::5])
    assert sum(response.json().get("stored", 0) for response in responses) == 40
    assert events_by_user(two.folder, "together") == {f"together{number}": 2 for number in range(20)}


def test_workers_load_no_heavy_library_and_use_one_thread(two):
    for worker in two.workers:
        assert heavy_libraries(worker) == set()
        assert worker.environ()["OMP_NUM_THREADS"] == worker.environ()["OPENBLAS_NUM_THREADS"] == "1"


@pytest.mark.parametrize(("how", "model"), [("written over", "Trending"), ("renamed over", "BuyAgain")])
def test_a_new_model_is_taken_up_with_no_failed_request_and_no_lost_event(two, clients, how, model):
    content, acknowledged, done = content_of(model, EARLY), [], threading.Event()

    def use(number):
        for count in itertools.count():
            assert clients[number].post("/events", json=pair(user := f"{how}{number}-{count}")).status_code == 200
            acknowledged.append(user)
            assert len(listed(clients[number], user=user)) == 10
            if done.wait(0.01):
                return clients[number].get("/info").json()["model"]

    def wait_for_events():
        count = len(acknowledged) + 10
        until(lambda: len(acknowledged) > count or any(job.done() for job in jobs))

    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(use, number) for number in range(2)]
        try:
            wait_for_events()
            if how == "written over":
                as_new_export(two.folder, content)
            else:
                write_folder(two.folder.with_name("new"), content)
                two.folder.rename(two.folder.with_name("old"))
                two.folder.with_name("new").rename(two.folder)
            wait_for_events()
        finally:
            done.set()
    assert [job.result() for job in jobs] == [model, model]
    assert events_by_user(two.folder, how) == dict.fromkeys(acknowledged, 2)


def test_a_killed_worker_is_replaced_and_none_outlives_a_killed_server(folder):
    with serving(folder, workers=2) as server:
        with server.client() as client:
            server.connect(client, server.workers[0])
            client.post("/events", json=pair("a"))
        server.workers[0].kill()
        until(lambda: server.log.read_text().count("Serving") == 3)
        with server.client() as client:
            assert samples(client)["recbole_vq_events_stored_total",] == 2
        shared, children = (
            server.workers[1].environ()["PROMETHEUS_MULTIPROC_DIR"],
            psutil.Process(server.process.pid).children(),
        )
        server.process.kill()
        until(lambda: all(map(has_ended, children)))
        shutil.rmtree(shared)


def test_a_worker_that_cannot_be_replaced_stops_no_other_and_is_back_once_the_folder_is(folder):
    with serving(folder, workers=2) as server:
        whole = folder.rename("whole")
        folder.mkdir()
        server.workers[0].kill()
        until(lambda: server.log.read_text().count("will try again") >= 2 or server.process.poll() is not None)
        with server.client() as client:
            assert len(listed(client, k=3)) == 3
        folder.rmdir()
        whole.rename(folder)
        until(lambda: server.log.read_text().count("Serving") == 3)
        assert not has_ended(server.workers[1])


def test_kills_during_writes_lose_nothing_that_was_acknowledged(folder):
    acknowledged, unanswered, numbers = [], [], itertools.count()

    def write(client):
        with suppress(httpx.TransportError):
            while True:
                assert client.post("/events", json=pair(user := f"w{next(numbers)}")).status_code == 200
                acknowledged.append(user)
        return user

    for delay in (0, 0.004, 0.03):
        with ThreadPoolExecutor(3) as pool, serving(folder) as server, server.client() as client:
            for user in unanswered:
                assert client.post("/events", json=pair(user)).status_code == 200
                acknowledged.append(user)
            enough, writers = len(acknowledged) + 5, [pool.submit(write, client) for _ in range(3)]
            until(lambda enough=enough: len(acknowledged) > enough)
            time.sleep(delay)
            server.process.kill()
            unanswered = [writer.result() for writer in writers]
        stored = events_by_user(folder, "w")
        assert set(stored.values()) == {2} and set(acknowledged) <= set(stored) <= {*acknowledged, *unanswered}


def test_a_full_disk_gives_a_5xx_and_loses_nothing(folder):
    with serving(folder) as server, server.client() as client:
        server.workers[0].rlimit(psutil.RLIMIT_FSIZE, (20_000, psutil.RLIM_INFINITY))
        acknowledged = []
        for user in map("w{}".format, range(500)):
            if not (response := client.post("/events", json=pair(user))).is_success:
                break
            acknowledged.append(user)
        assert response.status_code in (503, 507) and "send this again" in response.json()["detail"]
        assert len(acknowledged) > 5 and events_by_user(folder, "w") == dict.fromkeys(acknowledged, 2)
        assert listed(client, user=user) == listed(client) != listed(client, user=acknowledged[0])
        server.workers[0].rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
        assert client.post("/events", json=pair(user)).json() == {"stored": 2, "repeated": 0}
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE) == 0
    assert "Traceback" not in server.log.read_text()


def test_text_is_encoded_in_another_process_while_lists_are_answered(monkeypatch):
    monkeypatch.setenv("RECBOLE_VQ_CACHE", str(Path("cache").absolute()))
    kept, items = Path(__file__).parents[1] / "release/0.1.0/models/titles", {"N1": "Steel\x01milk  frother"}
    with serving(shutil.copytree(kept, "model")) as server, server.client() as client, ThreadPoolExecutor(1) as pool:
        [worker] = server.workers
        adding = pool.submit(client.put, "/items", json={"items": items})
        [encoder] = until(lambda: [child for child in worker.children() if heavy_libraries(child)])
        encoder.suspend()
        try:
            assert len(listed(client, history=["035"])) == 10
            assert client.post("/events", json=pair("a", ["035"])).is_success and not adding.done()
        finally:
            encoder.resume()
        assert adding.result().json() == {"items": 41}
        expected = recbole_vq.load(shutil.copytree(kept, "expected"))
        expected.add_items(items)
        assert listed(client, similar_to="N1") == expected.recommend(similar_to="N1")["item_id"].tolist()
        assert heavy_libraries(worker) == set()
    assert server.process.returncode == 0 and "Traceback" not in server.log.read_text()
    until(lambda: has_ended(encoder))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_folder_that_cannot_be_loaded_ends_the_command_with_its_message(workers):
    process = start("missing", f"--workers={workers}", log=Path("log"))
    try:
        assert process.wait(PATIENCE) == 2
    finally:
        process.kill()
    assert "error: missing is no model folder" in Path("log").read_text()
    assert "Traceback" not in Path("log").read_text()
