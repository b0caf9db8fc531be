import os
import shutil
import stat
import threading
import zipfile
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifecycle.life import MODEL, files_naming, fit, history, log, refit, rows_of, send, stored_rows
from serving.folders import KEPT, files, stale_files

import recbole_vq
from recbole_vq import ModelFolderError
from recbole_vq.cli import main
from recbole_vq.serving.changes import live_folder
from recbole_vq.serving.changes.backups import back_up, restore
from recbole_vq.serving.service import Service
from recbole_vq.store import archive, opened
from recbole_vq.store.manifest import FORMAT_VERSION

FILE = Path("shop.zip")


@pytest.fixture
def small():
    return Path(shutil.copytree(KEPT / f"format_{FORMAT_VERSION}" / "DLPRPlus", MODEL))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_folder_of_any_format_comes_back_with_its_lists_and_is_not_written_to(version):
    folder = Path(shutil.copytree(KEPT / f"format_{version}" / "VQRecPlus", MODEL))
    before = files(folder)
    assert main(["backup", str(folder), f"--output={FILE}"]) == main(["restore", str(FILE), "--output=a/b"]) == 0
    assert files(folder) == before
    zipfile.ZipFile(FILE).extractall("unzipped")
    expected, *others = (recbole_vq.load(each).recommend(users=["u1", "u5"]) for each in (folder, "a/b", "unzipped"))
    for lists in others:
        pd.testing.assert_frame_equal(lists, expected)


def test_a_restore_under_a_server_takes_back_an_import_and_undoes_nothing_else():
    first, good, ruined = log(seed=1), log(), log(prefix="x", seed=2)
    fit(first, "ITQ", code_length=8, epochs=1)
    fit(good, overwrite=True, force=True)
    back_up(MODEL, FILE)
    model = fit(ruined, overwrite=True, force=True)
    server = Service(MODEL)
    server.record([{"user_id": "live", "item_id": "i1"}])
    server.remove_users("u1-id")
    server.remove_items("i1")
    live = stored_rows() - rows_of(ruined)

    assert restore(FILE, MODEL) == 2
    assert server.refresh() and (server.info()["version"], server.info()["retired_items"]) == (2, 1)
    assert not files_naming("u1-id") and not stale_files(MODEL)
    for version, export in [(2, good), (1, first), (3, ruined)]:
        model.rollback(version)
        assert stored_rows() == rows_of(export[export["user"] != "u1-id"]) + live


@pytest.mark.parametrize("loss", ["a part", "the folder"])
def test_a_restore_mends_a_folder_and_keeps_what_is_still_known_of_it(small, loss, monkeypatch):
    monkeypatch.setattr(live_folder, "SECONDS_OF_QUIET", 0)
    back_up(MODEL, FILE)
    server = Service(MODEL)
    server.remove_users("u7")
    server.record([{"user_id": "live", "item_id": "i1"}])
    if loss == "a part":
        next(MODEL.glob("events-*")).write_bytes(b"")
    else:
        shutil.rmtree(MODEL)
    restore(FILE, MODEL)
    if loss == "a part":
        assert history("u7") == []
    server.refresh()
    assert (history("u7"), history("live")) == ([], ["i1"]) and history("u8")


def test_each_backup_under_writes_and_new_snapshots_is_one_state(small, monkeypatch):
    monkeypatch.setattr(opened, "FOLD_ABOVE", -20)
    server, acknowledged, stop = Service(MODEL), [], threading.Event()

    def write():
        for number in count():
            if stop.is_set():
                return
            server.record([{"user_id": "busy", "item_id": "i1", "time": 100 + number}] * 2)
            acknowledged.append(number)

    writer = threading.Thread(target=write)
    writer.start()
    floors = []
    try:
        while len(floors) < 8 or (len(acknowledged) < 20 and writer.is_alive()):
            floors.append(len(acknowledged))
            back_up(MODEL, Path(f"{len(floors)}.zip"))
    finally:
        stop.set()
        writer.join()
    assert len(acknowledged) >= 20
    for number in np.linspace(1, len(floors), 8, dtype=int):
        restore(Path(f"{number}.zip"), Path(f"{number}"))
        rows = {moment: copies for (user, _, moment), copies in stored_rows(f"{number}").items() if user == "busy"}
        assert len(rows) >= floors[number - 1] and rows == dict.fromkeys(range(100, 100 + len(rows)), 2)


def test_a_backup_that_a_writer_overtakes_starts_again(small, monkeypatch):
    read_entries = archive.read_entries

    def overtaken(*arguments):
        monkeypatch.setattr(archive, "read_entries", read_entries)
        Service(MODEL).remove_users("u7")
        return read_entries(*arguments)

    monkeypatch.setattr(archive, "read_entries", overtaken)
    back_up(MODEL, FILE)
    restore(FILE, Path("new"))
    assert stored_rows("new") == stored_rows() and history("u7", "new") == []


def test_a_damaged_or_foreign_file_changes_nothing(small, capsys):
    back_up(MODEL, FILE)
    whole, random = FILE.read_bytes(), np.random.default_rng(0)
    with zipfile.ZipFile("other.zip", "w") as other:
        other.writestr("notes.txt", "hello")
    with zipfile.ZipFile(FILE) as source, zipfile.ZipFile("edited.zip", "w") as edited:
        for name in source.namelist():
            edited.writestr(name, source.read(name).replace(b"newcomer", b"oldcomer"))
    bad = [b"", b"user,item\n", whole[:-30], whole[:2000], Path("other.zip").read_bytes()]
    bad += [Path("edited.zip").read_bytes(), whole.replace(b"newcomer", b"oldcomer")]
    before = files(MODEL)
    for data in bad:
        FILE.write_bytes(data)
        for output in (MODEL, "new"):
            assert main(["restore", str(FILE), f"--output={output}"]) == 2
            assert "shop.zip is damaged, or is no backup" in capsys.readouterr().err
    assert files(MODEL) == before and not Path("new").exists()

    # A flipped bit in the zip's own directory is refused, or is in a field that nothing reads.
    for place in random.integers(whole.index(b"PK\x01\x02"), len(whole), 40):
        FILE.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :])
        try:
            with archive.unpacked(FILE) as folder:
                assert stored_rows(folder) == stored_rows()
        except ModelFolderError as error:
            assert "is no backup" in str(error)


def test_a_damaged_folder_replaces_no_good_backup(small, capsys):
    back_up(MODEL, FILE)
    good = FILE.read_bytes()
    part = next(MODEL.glob("events-*"))
    part.write_bytes(part.read_bytes()[:-1])
    assert main(["backup", str(MODEL), f"--output={FILE}"]) == 2 and part.name in capsys.readouterr().err
    assert FILE.read_bytes() == good


def test_a_wrong_place_is_refused(small, capsys):
    back_up(MODEL, FILE)
    for arguments, cure in [
        (["backup", MODEL, f"--output={MODEL}/manifest.json"], "outside the model folder"),
        (["backup", MODEL, "--output=run"], "Name a file"),
        (["backup", "run", "--output=other.zip"], "is no model folder"),
        (["restore", MODEL, "--output=new"], "is a folder"),
        (["restore", FILE, "--output=run"], "Name a model folder"),
        (["restore", "absent.zip", "--output=new"], "absent.zip"),
    ]:
        assert main([*map(str, arguments)]) == 2 and cure in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_backup_is_as_private_as_its_folder(small):
    next(MODEL.glob("events-*")).chmod(0o600)
    back_up(MODEL, FILE)
    assert stat.S_IMODE(FILE.stat().st_mode) == 0o600


def test_a_restored_folder_trains_again():
    fit(log())
    send("live")
    back_up(MODEL, FILE)
    restore(FILE, Path("other/model"))
    assert refit(Path("other/model")).info()["version"] == 2 and history("live", "other/model") == ["i1"]
