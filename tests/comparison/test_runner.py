"""A comparison that is killed or interrupted loses nothing finished, and ends where an unbroken one does."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from recbole_vq import SettingsError, compare
from recbole_vq.jobs.runs.claim import claim

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
METRICS = ["ndcg@10", "valid_ndcg@10", "coverage", "epochs"]


@pytest.fixture(scope="module")
def settings(bare):
    return {**bare, "models": "MostPop,BPR", "epochs": 30, "stopping_step": 30, "train_batch_size": 64}


@pytest.fixture(scope="module")
def unbroken(settings, tmp_path_factory):
    return compare(**settings, output=tmp_path_factory.mktemp("unbroken")).table[METRICS]


def until(condition):
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def epochs_begun():
    return sum(log.read_text().count("Epoch ") for log in Path("out/ring").glob("BPR-*/log.txt"))


def test_runs_killed_at_random_moments_resume(settings, unbroken):
    moments = random.Random(0)

    def kill(after_epochs):
        until(lambda: epochs_begun() >= after_epochs and multiprocessing.active_children())
        time.sleep(moments.uniform(0, 0.03))
        for process in multiprocessing.active_children():
            process.kill()

    for after_epochs in (1, 3, 7, 12):
        killer = threading.Thread(target=kill, args=[after_epochs])
        killer.start()
        broken = compare(**settings, output="out")
        killer.join()
        assert [*broken.table.status] == ["done", "failed"] and "killed by signal 9" in broken.text
    assert compare(**settings, output="out").table[METRICS].equals(unbroken)
    assert epochs_begun() <= 30 + 4


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_the_command_stops_with_its_runs_and_resumes(settings, unbroken, how):
    if how == "ctrl-c":
        command = ["-m", "recbole_vq", "compare", "--output=out", *(f"--{key}={settings[key]}" for key in settings)]
    else:
        # A script needs no guard against being imported.
        Path("script.py").write_text(f"import recbole_vq\nrecbole_vq.compare(**{settings}, output='out')")
        command = ["script.py"]
    process = subprocess.Popen(
        [sys.executable, *command],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and so would this process if the tests run as one.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    until(lambda: epochs_begun() >= 3 or process.poll() is not None)
    children = psutil.Process(process.pid).children(recursive=True)
    if how == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    # The pipe closes when the last process that shares it has ended.
    _, errors = process.communicate(timeout=900)
    assert process.returncode == (130 if how == "ctrl-c" else -9) and "Traceback" not in errors
    assert children
    until(lambda: not any(map(alive, children)))

    [popular] = Path("out/ring").glob("*/result.json")
    written = popular.stat().st_mtime_ns
    assert "pending" in Path("out/report.md").read_text(encoding="utf-8")
    assert compare(**settings, output="out").table[METRICS].equals(unbroken)
    assert popular.stat().st_mtime_ns == written and epochs_begun() <= 30 + 1


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_two_commands_cannot_share_a_folder(settings):
    with claim(Path("out")), pytest.raises(SettingsError, match="Another command is using out"):
        compare(**settings, output="out")
