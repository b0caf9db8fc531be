"""A copy or a backup that is put in a folder's place undoes nothing that was done there."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest
from lifecycle.life import MODEL, files_naming, fit, history, log, refit, send
from serving.folders import forked, forks

import recbole_vq
from recbole_vq.serving.changes import live_folder
from recbole_vq.serving.service import Service
from recbole_vq.store import mapped
from recbole_vq.store.sqlite import sqlite_address


@pytest.fixture(autouse=True)
def _no_long_waits(monkeypatch):
    monkeypatch.setattr(live_folder, "SECONDS_OF_QUIET", 0.01)


def copy_over(source, how):
    """As `cp -r`, `cp -a`, `rsync -a` and `mv` do it."""
    if how == "mv":
        MODEL.rename(Path(tempfile.mkdtemp(dir="."), "old"))
        shutil.copytree(source, MODEL)
        return
    for path in Path(source).iterdir():
        target = MODEL / path.name
        if how != "rsync -a":
            (shutil.copy2 if how == "cp -a" else shutil.copyfile)(path, target)
        elif not target.exists() or target.read_bytes() != path.read_bytes():
            Path(shutil.copy2(path, "part")).replace(target)


def change(service):
    service.record([{"user_id": "live", "item_id": "i1"}])
    service.remove_users("u1-id")
    service.remove_items("i0")
    service.record([{"user_id": "live", "item_id": "i2"}])


def assert_changed():
    assert history("live") == ["i1", "i2"] and not files_naming("u1-id")
    assert Service(MODEL).info()["retired_items"] == 1


@pytest.mark.parametrize("how", ["cp -r", "cp -a", "rsync -a", "mv"])
@pytest.mark.parametrize("retrained", [False, True])
def test_every_worker_of_a_server_merges_a_copy_once(how, retrained):
    fit(log(), "DLPRPlus", epochs=1)
    workers = [Service(MODEL), Service(MODEL)]
    shutil.copytree("run", "elsewhere")
    change(workers[0])
    workers[1].refresh()
    send("there", folder="elsewhere/model")
    if retrained:
        refit(Path("elsewhere/model"), model="PCTM")
    copy_over("elsewhere/model", how)
    for worker in workers:
        assert worker.record([{"user_id": "after", "item_id": "i3"}]) == 1
    assert_changed()
    assert history("after") == ["i3", "i3"] and history("there") == ["i1"]
    assert workers[0].info()["model"] == ("PCTM" if retrained else "DLPRPlus")


@pytest.mark.parametrize("first", ["load", "fit"])
def test_a_copy_over_a_folder_that_nobody_serves_is_merged_when_it_is_opened(first):
    fit(log())
    shutil.copytree("run", "elsewhere")
    change(Service(MODEL))
    refit(Path("elsewhere/model"))
    copy_over("elsewhere/model", "cp -r")
    if first == "fit":
        assert fit(log(), overwrite=True).info()["dataset"]["users"] == 29
    assert_changed()


@pytest.mark.parametrize("how", ["cp -a", "rsync -a"])
@pytest.mark.parametrize("diverged", [0, 1, 3])
def test_a_backup_that_has_the_same_journal_loses_no_event(how, diverged):
    fit(log())
    server = Service(MODEL)
    shutil.copytree(MODEL, "backup")
    server.record([{"user_id": "before", "item_id": "i1"}])
    for _ in range(diverged):
        send("there", folder="backup")
    copy_over("backup", how)
    server.record([{"user_id": "after", "item_id": "i1"}])
    assert [len(history(user)) for user in ("before", "after", "there")] == [1, 1, diverged]


def test_a_journal_that_a_copy_has_ruined_is_written_again_from_memory(caplog):
    fit(log())
    server = Service(MODEL)
    server.record([{"user_id": "before", "item_id": "i1"}])
    [journal] = MODEL.glob("journal-*")
    journal.write_bytes(journal.read_bytes()[:100] + bytes(4000))
    assert server.refresh() and "written anew from memory" in caplog.text
    assert history("before") == ["i1"]


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_large_log_is_served_while_its_files_are_overwritten(is_shared, monkeypatch, tmp_path):
    monkeypatch.setattr(mapped, "MAPPED_ABOVE", 0)
    fit(log(), "PCTM")
    (mirror := tmp_path / "mirror").mkdir()
    server = Service(MODEL, mirror if is_shared else None)
    server.record([{"user_id": "u1-id", "item_id": "i7"}])
    before = server.answer(user="u1-id"), server.history("u1-id")
    for path in MODEL.glob("*.npy"):
        data = path.read_bytes()
        path.write_bytes(b"")
        assert (server.answer(user="u1-id"), server.history("u1-id")) == before
        path.write_bytes(data)
    server.remove_users("u2-id")
    assert {path.name for path in mirror.glob("*.npy")} == {path.name for path in MODEL.glob("*.npy") if is_shared}


@pytest.mark.parametrize(
    ("path", "address"),
    [
        (r"\\server\share\my shop\j.sqlite", "file:////server/share/my%20shop/j.sqlite?mode=rw"),
        (r"C:\what?\#1.sqlite", "file:///C:/what%3F/%231.sqlite?mode=rw"),
    ],
)
def test_a_windows_path_gets_an_address_with_no_host(path, address):
    assert sqlite_address(PureWindowsPath(path)) == address


@forks
def test_a_read_only_folder_opens_though_its_writer_died_in_a_transaction():
    # The superuser may write anywhere, so it becomes another user, who could not enter pytest's folders.
    with tempfile.TemporaryDirectory() as name:
        fit(log())
        send("live")
        recbole_vq.load(MODEL).recommend(users="live")
        [journal] = MODEL.glob("journal-*")
        with closing(sqlite3.connect(journal, isolation_level=None)) as connection:
            connection.execute("PRAGMA cache_size = 1")
            connection.execute("BEGIN")
            connection.executemany("INSERT INTO changes VALUES (?, 'x', zeroblob(9000), '')", [(1,), (2,), (3,)])
            folder = Path(shutil.copytree(MODEL, name, dirs_exist_ok=True))
        assert [*folder.glob("*.sqlite-journal")]
        for path in [*folder.iterdir(), folder]:
            path.chmod(0o555)

        def read():
            if os.getuid() == 0:
                os.setuid(65534)
            assert history("live", folder) == ["i1"]

        assert os.waitpid(forked(read), 0)[1] == 0
