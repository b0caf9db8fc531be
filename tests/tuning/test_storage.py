"""Where a study is kept: in a journal, or shared through a database."""

import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from recbole_vq import SettingsError, tune
from recbole_vq.studies.comparison.runner import _context
from recbole_vq.studies.tuning.study import Search

URL = "sqlite:///studies.db"
# Each process stays in its first trial until the other is in one too.
MODULE = """
import os, time
from pathlib import Path
from recbole.model.general_recommender.itemknn import ItemKNN

class Meeting(ItemKNN):
    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        with open(f"process-{os.getpid()}", "a") as file:
            print(config["k"], file=file)
        deadline = time.monotonic() + 600
        while len([*Path().glob("process-*")]) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
"""


def test_two_processes_share_a_budget_and_repeat_no_trial(ring):
    Path("own_meeting.py").write_text(MODULE)
    Path("space.yaml").write_text("k: [1, 2, 3, 4, 5, 6, 100]")
    options = {**ring, "space": "space.yaml", "trials": 6, "storage": URL, "output": "out"}
    processes = [_context().Process(target=tune, args=["own_meeting:Meeting"], kwargs=options) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(900)
        process.kill()
    assert [process.exitcode for process in processes] == [0, 0]
    one, other = (path.read_text().split() for path in Path().glob("process-*"))
    trials = pd.read_csv("out/trials.csv")
    assert [*trials.trial] == [1, 2, 3, 4, 5, 6] and trials.k[0] == 100 and trials.k.is_unique
    assert sorted(map(int, one + other)) == sorted(trials.k)
    assert not Path("out/study.log").exists()


def test_the_trial_of_a_process_that_died_is_run_again_and_other_settings_get_another_study(ring, monkeypatch):
    whole = tune("ItemKNN", **ring, trials=3, storage=URL, output="a").trials
    with closing(sqlite3.connect("studies.db")) as database, database:
        database.execute("UPDATE trials SET state = 'RUNNING' WHERE number = 1")
        database.execute("DELETE FROM trial_user_attributes WHERE trial_id = 2 AND key = 'outcome'")
    waits = []

    def fall_silent(seconds, sleep=time.sleep):
        if threading.current_thread() is not threading.main_thread():
            return sleep(seconds)
        waits.append(seconds)
        with closing(sqlite3.connect("studies.db")) as database, database:
            database.execute("UPDATE trial_heartbeats SET heartbeat = '2020-01-01 00:00:00'")

    monkeypatch.setattr(time, "sleep", fall_silent)
    again = tune("ItemKNN", **ring, trials=3, storage=URL, output="b").trials
    assert len(waits) == 1 and again.drop(columns="seconds").equals(whole.drop(columns="seconds"))
    assert again.seconds[[0, 2]].equals(whole.seconds[[0, 2]])
    assert len(tune("ItemKNN", **ring, shrink=5.0, trials=1, storage=URL, output="c").trials) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"storage": "studies.db"}, "must be a database's URL"),
        ({"storage": "sqlite://"}, "in memory"),
        ({"storage": "sqlite:///absent/studies.db"}, "Cannot open the storage"),
        ({"storage": "nosuchbase://me:secret@/studies"}, "no driver for nosuchbase"),
        ({"storage": URL, "overwrite": True}, "never overwritten"),
    ],
)
def test_a_storage_that_cannot_be_used_is_named_without_its_password(ring, options, message):
    with pytest.raises(SettingsError, match=message) as raised:
        tune("ItemKNN", **ring, **options)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("place", [0, 1])
def test_a_trial_that_another_process_has_failed_is_run_again(ring, monkeypatch, place):
    whole = tune("ItemKNN", **ring, trials=2, output="a").trials
    score = Search._score

    def stalling(search, trial, *arguments):
        if trial.number == place:
            with closing(sqlite3.connect("studies.db")) as database, database:
                database.execute("UPDATE trials SET state = 'FAIL' WHERE number = ?", [place])
        return score(search, trial, *arguments)

    monkeypatch.setattr(Search, "_score", stalling)
    again = tune("ItemKNN", **ring, trials=2, storage=URL, output="b").trials
    assert again.drop(columns="seconds").equals(whole.drop(columns="seconds"))


def test_a_study_goes_on_after_a_torn_write(ring):
    whole = tune("ItemKNN", **ring, trials=3, output="whole").trials
    tune("ItemKNN", **ring, trials=2, output="out")
    journal = Path("out/study.log")
    journal.write_bytes(journal.read_bytes()[:-9])
    for _ in range(2):
        again = tune("ItemKNN", **ring, trials=3, output="out").trials
        assert again.drop(columns="seconds").equals(whole.drop(columns="seconds"))


def test_a_damaged_journal_is_named_and_can_be_overwritten(ring):
    tune("ItemKNN", **ring, trials=1, output="out")
    journal = Path("out/study.log")
    first, second, *rest = journal.read_bytes().splitlines(keepends=True)
    damaged = b"".join([first, second[:20], *rest])
    journal.write_bytes(damaged)
    with pytest.raises(SettingsError, match="study.log, line 2: is damaged. Pass --overwrite=True"):
        tune("ItemKNN", **ring, trials=1, output="out")
    assert len(tune("ItemKNN", **ring, trials=2, output="out", overwrite=True).trials) == 2
    assert Path("out/study.log.damaged").read_bytes() == damaged
