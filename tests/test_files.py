import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from recbole_vq.files import finish_replacing, replacing, replacing_together, write_text

KILLED = """
import os, sys
from pathlib import Path
from recbole_vq.files import replacing_together, write_text

steps = iter(range(int(sys.argv[2]), -1, -1))
sys.addaudithook(lambda event, _: event in ("os.rename", "os.remove") and not next(steps) and os._exit(9))
with replacing_together(Path(sys.argv[1])) as draft:
    draft.file("a").write_text("new")
    draft.remove("b")
    write_text(draft.file("c"), "new")
"""


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def test_a_kill_at_any_step_leaves_the_old_files_or_the_new_and_drafts_are_swept(tmp_path):
    old, new = {"a": "old", "b": "old", "mine": "old"}, {"a": "new", "c": "new", "mine": "old"}
    outcomes = []
    for steps in count():
        folder = tmp_path / str(steps)
        for name, text in old.items():
            write_text(folder / name, text)
        status = subprocess.run([sys.executable, "-c", KILLED, folder, str(steps)]).returncode
        finish_replacing(folder)
        outcomes.append([old, new].index(contents(folder)))
        write_text(folder / "mine", "again")
        assert not list(folder.glob(".*"))
        if status != 9:
            break
    assert status == 0 and outcomes == sorted(outcomes) and outcomes[0] == 0 and sum(outcomes) > 2


def test_a_draft_in_use_is_kept_for_a_day(tmp_path):
    with replacing(tmp_path / "a") as draft:
        draft.write_text("slow")
        write_text(tmp_path / "b", "quick")
        stale = draft.with_suffix(".older")
        for path in (stale, tmp_path / ".draft-of-mine"):
            path.touch()
            os.utime(path, (0, 0))
        write_text(tmp_path / "b", "quick")
    assert contents(tmp_path) == {"a": "slow", "b": "quick", ".draft-of-mine": ""}


@pytest.mark.skipif(os.name != "posix", reason="needs modes and named pipes")
def test_what_is_replaced_keeps_its_mode_and_a_pipe_stays_one(tmp_path):
    for name, mode in {"a": 0o600, "b": 0o664}.items():
        path = tmp_path / name
        write_text(path, "old")
        path.chmod(mode)
        write_text(path, "new")
        with replacing_together(tmp_path) as draft:
            draft.file(name).write_text("newer")
        assert (path.read_text(), path.stat().st_mode & 0o777) == ("newer", mode)
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_text(Path("pipe"), "through")
    assert os.read(reader, 99) == b"through"
    os.close(reader)
