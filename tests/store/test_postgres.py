"""What is particular to a store: joining it, its password, and its outages."""

import asyncio
import logging
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from lifecycle.life import MODEL, files_naming, fit, history, log, rows_of, send, stored_rows
from serving.folders import KEPT, copy_of, files
from store.cluster import benchmark, running_cluster

from recbole_vq.cli import main
from recbole_vq.errors import StoreError
from recbole_vq.server.app import create_app
from recbole_vq.server.settings import ServerSettings
from recbole_vq.serving.changes import live_folder
from recbole_vq.serving.changes.joining import follow_store
from recbole_vq.serving.service import Service
from recbole_vq.store import opened
from recbole_vq.store.journal import Place
from recbole_vq.store.reading import read_manifest
from recbole_vq.store.replica import backend_of

psycopg = pytest.importorskip("psycopg")
from recbole_vq.store.postgres import address, database, session  # noqa: E402

PASSWORD = benchmark("postgres_cluster").PASSWORD


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    monkeypatch.setattr(live_folder, "SECONDS_OF_QUIET", 0)
    monkeypatch.delenv("PGPASSWORD", raising=False)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "none"))
    return running_cluster()


@pytest.fixture
def store(cluster):
    """Of the folders "a" and "b"."""
    url = cluster.new_store()
    follow_store(copy_of("DLPRPlus", "a"), url)
    follow_store("b", url)
    return url


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_a_model_that_is_fitted_for_an_empty_store_goes_there_in_pieces(cluster, monkeypatch):
    monkeypatch.setattr(database, "PIECE_BYTES", 1000)
    url = cluster.new_store()
    follow_store(MODEL, url)
    assert not Path("run").exists()
    fit(log())
    follow_store("other", url)
    assert stored_rows("other") == rows_of(log())
    Service("other").remove_users("u1-id")
    assert fit(log(), overwrite=True).info()["dataset"]["users"] == 29
    assert Service("other").info()["version"] == 2 and not files_naming("u1-id", ".")
    stored = sql(url, "SELECT string_agg(data, '' ORDER BY piece) FROM recbole_vq_parts GROUP BY name")
    assert any(b"u2-id" in data for [data] in stored) and not any(b"u1-id" in data for [data] in stored)


def test_an_old_copy_may_join_and_a_folder_with_changes_of_its_own_is_left_alone(cluster, capsys, monkeypatch):
    monkeypatch.setattr(opened, "_REMEMBERED_WRITERS", 2)
    url = cluster.new_store()
    for name in ("a", "old", "changed"):
        shutil.copytree(KEPT / "format_2" / "DLPRPlus", name)
    running = Service("a")
    follow_store("a", url)
    running.record([{"user_id": "ann", "item_id": "i1"}])
    send("ann", folder="a")
    Service("a").remove_users("u5")
    follow_store("old", url)
    assert history("ann", "old") == ["i1", "i1"] and history("u5", "old") == []

    send("bob", folder="changed")
    before = files(Path("changed"))
    assert main(["info", "changed", f"--store={url}"]) == 2 and "restore the file" in capsys.readouterr().err
    assert files(Path("changed")) == before and history("bob", "a") == []


def test_no_password_reaches_a_folder_or_a_message(cluster, store, capsys, monkeypatch):
    host = f"127.0.0.1:{cluster.port}"
    monkeypatch.setattr(address, "_secrets", {})
    assert main(["info", "b"]) == 0 and main(["remove-items", "b", "i1"]) == 2
    assert "PGPASSWORD" in capsys.readouterr().err
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert main(["remove-items", "b", "i1"]) == 0
    for url in (
        f"postgresql://shop:wrong-sesame@{host}/postgres",
        f"postgresql+psycopg://shop@{host}/postgres?password=sesame",
        f"postgresql://shop:open@sesame@{host}/postgres",
        f"postgresql://shop:sesame/x@{host}/postgres",
        f"postgresql://shop:sesame%zz@{host}/postgres",
        f"postgresql://shop:sesame@{host}/postgres?nonsense=1",
        f"mysql://shop:sesame@{host}/postgres",
    ):
        assert main(["info", "c", f"--store={url}"]) == 2
        assert "sesame" not in "".join(capsys.readouterr())
    assert not files_naming(PASSWORD, ".") and not Path("c").exists()
    assert PASSWORD not in repr(ServerSettings("a", store=store))


@pytest.mark.parametrize("outage", ["killed", "hung"])
def test_while_the_database_is_down_lists_go_on_and_writes_get_a_503(cluster, store, outage, monkeypatch, caplog):
    send("ann", folder="a")
    transport = httpx.ASGITransport(create_app(ServerSettings("b")), raise_app_exceptions=False)
    events = {"events": [{"user_id": "ann", "item_id": "i2", "id": "once"}]}

    def post(path, body):
        return asyncio.run(httpx.AsyncClient(transport=transport, base_url="http://localhost").post(path, json=body))

    lists = post("/recommend", {"user": "ann"}).json()["items"]
    with monkeypatch.context() as patch:
        patch.setattr(session, "SECONDS_TO_ANSWER", 0.1)
        try:
            cluster.kill() if outage == "killed" else cluster.send(signal.SIGSTOP)
            refusal = post("/events", events)
            assert refusal.status_code == 503 and "The store" in refusal.text and PASSWORD not in refusal.text
            assert post("/recommend", {"user": "ann"}).json()["items"] == lists
            if outage == "killed":
                follow_store("b", store)
                restarted = Service("b")
                assert restarted.answer(user="ann") == lists and not restarted.refresh()
                assert [record.levelno for record in caplog.records].count(logging.WARNING) == 1
        finally:
            cluster.send(signal.SIGCONT)
    cluster.start()
    assert post("/events", events).json()["stored"] == 1
    assert history("ann", "a") == ["i1", "i2"] and PASSWORD not in caplog.text


def test_a_connection_that_was_ended_while_idle_is_made_again_but_not_under_the_lock(store):
    service = Service("a")
    end = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'recbole-vq'"
    sql(store, end)
    assert service.record([{"user_id": "ann", "item_id": "i1"}]) == 1

    def drafted(draft):
        sql(store, end)
        draft.change.retired.append(0)

    with pytest.raises(StoreError):
        service.source.change(drafted)
    assert Service("b").info()["retired_items"] == 0


def test_a_snapshot_that_misses_a_change_is_refused(store):
    manifest = read_manifest(Path("a"))
    send("ann", folder="b")
    for replaces in (None, manifest.journal, "0" * 16):
        with pytest.raises(OSError, match="replaced meanwhile"):
            backend_of(Path("a")).commit(manifest, replaces, Place())
    assert history("ann", "a") == ["i1"]


@pytest.mark.parametrize("is_running", [True, False])
def test_events_that_the_database_has_lost_come_back_from_a_folder(store, is_running):
    service = Service("a")
    service.record([{"user_id": "ann", "item_id": "i1"}])
    sql(store, "DELETE FROM recbole_vq_changes")
    send("bob", folder="b")
    (service if is_running else Service("a")).record([{"user_id": "ann", "item_id": "i2"}])
    assert (history("ann", "b"), history("bob", "a")) == (["i1", "i2"], ["i1"])


@pytest.mark.parametrize("name", ["events-*", "journal-*", "manifest.json"])
def test_a_damaged_file_is_fetched_again(store, name):
    send("ann", folder="b")
    next(Path("b").glob(name)).write_bytes(b"ruined")
    assert history("ann", "b") == ["i1"]


def test_a_folder_that_is_moved_into_a_followers_place_is_neither_served_nor_overwritten(store):
    service = Service("a")
    Path("a").rename("old")
    before = files(copy_of("VQRecPlus", "a"))
    with pytest.raises(StoreError, match="does not follow"):
        service.record([{"user_id": "ann", "item_id": "i1"}])
    assert not service.refresh() and files(Path("a")) == before and service.info()["model"] == "DLPRPlus"


def test_a_folder_of_its_own_imports_no_database_library():
    script = """
import sys
from recbole_vq.cli import main
from recbole_vq.server import app
assert main(["remove-items", "model", "i1"]) == main(["backup", "model", "--output=shop.zip"]) == 0
assert not {"psycopg", "sqlalchemy"} & set(sys.modules)
"""
    copy_of("DLPRPlus")
    subprocess.run([sys.executable, "-c", script], check=True)


def test_no_acknowledged_event_is_lost_or_doubled_as_a_server_and_the_database_are_killed(cluster, monkeypatch):
    failover = benchmark("failover")
    monkeypatch.setattr(failover, "VICTIMS", ["a server and the database"])
    figures = failover.survive(copy_of("DLPRPlus").absolute(), Path.cwd(), cluster, kills=1, minutes=5)
    assert failover.has_passed(figures) and figures["Kills of a server and the database"] == 1, figures
    assert not files_naming(PASSWORD, ".")
