import shutil
import time
from pathlib import Path

import pandas as pd
import pytest
from lifecycle.life import DAY, MODEL, NOW, files_naming, fit, history, log, refit, rows_of, send, stored_rows
from serving.folders import copy_of, files

import recbole_vq
from recbole_vq.cli import main
from recbole_vq.serving.changes import live_folder
from recbole_vq.serving.changes.backups import back_up, restore
from recbole_vq.serving.changes.removing_events import remove_events
from recbole_vq.serving.service import Service

EXPORT = log()
START, END = (int(EXPORT["time"][row]) for row in (100, 140))


def remove(*options, folder=MODEL):
    return main(["remove-events", str(folder), *options])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    output = tmp_path_factory.mktemp("removals") / "run"
    fit(EXPORT, output=output)
    return output


@pytest.fixture
def shop(fitted):
    shutil.copytree(fitted, "run")


@pytest.mark.parametrize(
    ("options", "query"),
    [
        ([f"--after={START}", f"--before={pd.Timestamp(END, unit='s').isoformat()}"], f"{START} <= time < {END}"),
        (["--user=u1-id,u2-id"], "user in ('u1-id', 'u2-id')"),
        (["--item=i0", "--item=i1", f"--before={END}"], f"item in ('i0', 'i1') and time < {END}"),
        (["--user=u1-id", "--item=i0"], "user == 'u1-id' and item == 'i0'"),
    ],
)
def test_what_meets_all_conditions_goes_and_nothing_brings_it_back(shop, options, query, capsys, monkeypatch):
    monkeypatch.setattr(live_folder, "SECONDS_OF_QUIET", 0)
    removed = rows_of(EXPORT.query(query))
    left = rows_of(EXPORT) - removed
    server, before = Service(MODEL), files(MODEL)
    back_up(MODEL, Path("shop.zip"))
    shutil.copytree(MODEL, "copy")
    assert removed and remove(*options, "--dry_run") == 0 and files(MODEL) == before
    assert f"Would remove {removed.total()} events" in capsys.readouterr().out
    assert remove(*options) == 0 and stored_rows() == left
    assert server.refresh() and server.info()["events"] == left.total()

    events = [{"user_id": user, "item_id": item, "time": moment} for user, item, moment in removed]
    for again in (
        lambda: server.record(events),
        lambda: recbole_vq.load(MODEL).update(EXPORT),
        lambda: fit(EXPORT, overwrite=True),
        lambda: recbole_vq.load(MODEL).rollback(1),
        lambda: restore(Path("shop.zip"), MODEL),
        lambda: (shutil.copytree("copy", MODEL, dirs_exist_ok=True), server.refresh()),
    ):
        again()
        assert stored_rows() == left
    assert refit().info()["dataset"]["interactions"] == left.total()


def test_later_events_and_a_corrected_import_get_in(shop):
    model = recbole_vq.load(MODEL)
    day = pd.DataFrame({"user": ["u1-id", "u2-id"], "item": ["i1", "i2"], "time": [NOW - DAY, NOW - DAY + 9]})
    model.update(day.assign(item="shifted"))
    assert remove(f"--after={NOW - DAY}") == remove("--user=u3-id") == 0
    assert model.update(day)["events"] == 2 and model.update(day.assign(item="shifted"))["events"] == 0
    assert send("u3-id") == send("u1-id", "shifted") == 1 and history("u3-id") == ["i1"]


def test_an_event_of_now_outlives_the_removal_of_some_that_were_ahead_of_the_clock(shop):
    ahead = time.time() + 3600
    send("robot", time=ahead)
    assert remove("--user=robot") == 0
    assert (send("robot", time=ahead), send("robot"), send("other")) == (0, 1, 1)
    assert Service(MODEL).history("other")[0]["time"] < ahead - 1800


def test_a_user_who_lost_all_events_is_gone_and_can_still_be_erased_from_earlier_versions(shop):
    refit(model="ITQ", code_length=8, epochs=1)
    refit(model="MostPop")
    assert remove("--user=u1-id") == 0 and Service(MODEL).info()["users"] == 29
    Service(MODEL).remove_users("u1-id", unknown="skip")
    assert not files_naming("u1-id")


def test_a_stored_code_gives_way_to_the_events_that_are_left():
    server = Service(folder := copy_of("DLPRPlus"))
    items = history("u1", folder)
    before = server.answer(user="u1", exclude_seen=False)
    assert remove_events(server.source, users="u1", items=items[1:])["events"] == len(items) - 1
    assert server.answer(user="u1", exclude_seen=False) != before


def test_a_mistake_removes_nothing(shop, capsys):
    before = files(MODEL)
    for options, cure in [
        ([], "Say which events"),
        (["--after=yesterday"], "--after: It cannot be 'yesterday'"),
        ([f"--after={END}", f"--before={START}"], "Swap them"),
        (["--user="], "names no id"),
        (["--user=u1-id,nobody"], "has no user 'nobody'"),
        (["--after=0"], "every event"),
    ]:
        assert remove(*options) == 2 and cure in capsys.readouterr().err
    assert remove("--before=5") == 0 and "Removed 0 events" in capsys.readouterr().out
    assert files(MODEL) == before
    assert remove("--after=5", folder=copy_of("DLPRPlus")) == 2 and "no times" in capsys.readouterr().err
