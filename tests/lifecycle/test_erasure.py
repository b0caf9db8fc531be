"""An erased user is in no file and in no later training, and no old row brings them back."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from lifecycle.life import COLUMNS, DAY, MODEL, NOW, files_naming, fit, history, log, refit, send

import recbole_vq
from recbole_vq import DataError, files
from recbole_vq.jobs.pipeline import steps as pipeline
from recbole_vq.serving.service import Service
from recbole_vq.store.folder import read_folder

HOUR = 3600
HERS = pd.DataFrame({"user": "alice", "item": ["rare-A", "rare-B"], "time": [NOW - 9 * DAY, NOW - 8 * DAY]})


def dates(seconds, hours_ahead=0):
    return pd.to_datetime(seconds + hours_ahead * HOUR, unit="s")


@pytest.mark.parametrize("command", ["fit", "fit on a sample", "train"])
def test_training_never_sees_an_erased_row(command):
    export = pd.concat([log(), HERS])

    def train(**options):
        if command == "train":
            recbole_vq.prepare(export, output="dataset/d", **COLUMNS)
            return recbole_vq.train("SparseEASE", dataset="d", refit=True, output="run", **options)
        return fit(export, "SparseEASE", **options, **({"sample": 100} if "sample" in command else {}))

    train()
    recbole_vq.load(MODEL).remove_users("alice")
    train(overwrite=True)
    content = read_folder(MODEL)
    assert content.info["dataset"]["interactions"] == len(log()) and not files_naming("alice")
    starts = content.arrays["ease"]["starts"]
    rare = [number for number, item in enumerate(content.items.ids) if item.startswith("rare")]
    assert all(starts[item] == starts[item + 1] for item in rare if item + 1 < len(starts))


def test_fit_leaves_no_copy_of_the_log_wherever_it_is_stopped(monkeypatch):
    fit(pd.concat([log(), HERS]))
    publish = pipeline.publish

    def as_if_killed_here(*arguments, **options):
        shutil.copytree("run", "stopped")
        return publish(*arguments, **options)

    monkeypatch.setattr(pipeline, "publish", as_if_killed_here)
    refit()
    assert files_naming("alice", "stopped")
    recbole_vq.load("stopped/model").remove_users("alice")
    assert not files_naming("alice", "stopped")


def test_an_erasure_reaches_every_version_and_every_replaced_export():
    fit(pd.concat([log(), HERS]), "DLPRPlus", epochs=1)
    refit()
    model = fit(log(seed=1), "DLPRPlus", epochs=1, overwrite=True, force=True)
    assert history("alice") == [] and files_naming("alice")
    model.remove_users(["alice", "u2-id"])
    assert not files_naming("alice") and not files_naming("u2-id")
    for version in (1, 2, 3):
        model.rollback(version)
        assert len(read_folder(MODEL).arrays["users"]["codes"]) == model.info()["users"] == 29


@pytest.mark.parametrize(
    ("moment", "is_stored"),
    [
        (NOW - HOUR, False),
        (f"{dates(NOW - HOUR).isoformat()}Z", False),
        (dates(NOW - HOUR, 14).isoformat(), False),
        (dates(NOW + HOUR, 14).isoformat(), True),
        (NOW + HOUR, True),
        (None, True),
    ],
    # The values follow the clock, and parallel workers must collect the same names.
    ids=["earlier", "earlier in UTC", "within any zone", "beyond every zone", "later", "now"],
)
def test_only_a_later_live_event_brings_a_user_back(moment, is_stored):
    fit(log()).remove_users("u1-id")
    [receipt] = Service(MODEL).record_each([[{"user_id": "u1-id", "item_id": "i1", "time": moment}]])
    assert receipt == (is_stored, 0, not is_stored) and bool(files_naming("u1-id")) == is_stored
    fit(log(), overwrite=True)
    assert history("u1-id") == ["i1"] * is_stored


@pytest.mark.parametrize("door", ["update", "fit", "train"])
@pytest.mark.parametrize(("zone", "hours", "is_stored"), [("", 9, False), ("+09:00", 9, False), ("+09:00", 11, True)])
def test_an_export_in_a_zone_ahead_brings_nobody_back(door, zone, hours, is_stored):
    export = log().assign(time=lambda table: dates(table["time"], 9).astype(str) + zone)
    model = fit(export)
    model.remove_users("u1-id")
    late = pd.DataFrame({"user": ["u1-id"], "item": "i1", "time": f"{dates(NOW - HOUR, hours)}{zone}"})
    if door == "update":
        model.update(late)
    elif door == "fit":
        fit(pd.concat([export, late]), overwrite=True)
    else:
        recbole_vq.prepare(pd.concat([export, late]), output="dataset/d", **COLUMNS)
        recbole_vq.train("Trending", dataset="d", output="run", overwrite=True)
    assert history("u1-id") == ["i1"] * is_stored


def test_an_erasure_before_the_first_import_is_remembered():
    model = fit(log())
    with pytest.raises(DataError, match="no user"):
        model.remove_users("alice")
    model.remove_users("alice", unknown="skip")
    assert recbole_vq.load(MODEL).update(HERS)["events"] == 0
    fit(pd.concat([log(), HERS]), overwrite=True)
    assert not files_naming("alice")


def test_a_user_who_returns_while_the_log_is_ahead_of_the_clock_stays():
    model = fit(log())
    send("early", time=NOW + 9 * HOUR)
    model.remove_users("u1-id")
    assert send("u1-id") == 1
    fit(log(), overwrite=True)
    assert history("u1-id") == ["i1"]


@pytest.mark.parametrize("reader_lets_go", [True, False])
def test_a_file_that_windows_will_not_delete_yet_never_passes_for_erased(reader_lets_go, monkeypatch):
    model = fit(pd.concat([log(), HERS]))
    [held], unlink, refusals = files_naming("alice"), Path.unlink, []

    def as_on_windows(path, missing_ok=False):
        if path.name == held.name and not (reader_lets_go and len(refusals) > 2):
            refusals.append(error := PermissionError(13, "The file is being used by another process"))
            error.winerror = 32
            raise error
        unlink(path, missing_ok)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", as_on_windows)
        patch.setattr(files, "_SECONDS_TO_OUTWAIT_A_READER", 5 if reader_lets_go else 0.05)
        if reader_lets_go:
            model.remove_users("alice")
        else:
            for _ in range(2):
                with pytest.raises(PermissionError):
                    model.remove_users("alice")
    with pytest.raises(DataError, match="no user"):
        model.remove_users("alice")
    assert not files_naming("alice")


def test_a_damaged_earlier_version_does_not_stand_in_the_way_of_an_erasure(caplog):
    fit(pd.concat([log(), HERS]))
    [ids] = files_naming("alice")
    model = fit(log(), overwrite=True)
    ids.write_bytes(ids.read_bytes()[:-1])
    model.remove_users("alice")
    assert not files_naming("alice") and "are deleted" in caplog.text
    assert [version["version"] for version in model.versions()] == [2]
