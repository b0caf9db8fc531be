import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from planted import SMALL, build, write_files

import recbole_vq
from recbole_vq.cli import main
from recbole_vq.store.folder import read_folder

HEADER = "user_id:token\titem_id:token\ttimestamp:float"


class Killed(BaseException):
    pass


@pytest.mark.parametrize("command", ["train", "pretrain"])
def test_a_kill_before_any_file_appears_loses_nothing(ring, monkeypatch, command):
    """Files only ever appear by a rename, so dying before each one in turn covers every state a kill can leave."""
    settings = {**ring, **SMALL, "epochs": 2, "train_batch_size": 512}
    if command == "pretrain":
        settings["datasets"] = [settings.pop("dataset")]
    run, rename = getattr(recbole_vq, command), Path.replace
    whole = run("VQRecPlus", **settings)
    for survived in count():
        renames = count()

        def dying(draft, target, renames=renames, survived=survived):
            if next(renames) == survived:
                raise Killed
            return rename(draft, target)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(Path, "replace", dying)
                run("VQRecPlus", **settings, output=f"killed{survived}")
            break
        except Killed:
            resumed = run("VQRecPlus", **settings, output=f"killed{survived}", resume=True)
        assert (resumed.valid, resumed.test) == (whole.valid, whole.test)
        assert read_folder(resumed.output / "model").arrays.keys() == read_folder(whole.output / "model").arrays.keys()
    assert survived > 10


def test_a_full_disk_is_a_message_and_the_run_resumes(ring, capsys):
    resource = pytest.importorskip("resource")
    flags = ["--model=VQRec", "--epochs=2", *(f"--{key}={value}" for key, value in (ring | SMALL).items())]
    assert main([*flags, "--output=whole"]) == 0
    expected, limits = capsys.readouterr().out.splitlines()[:2], resource.getrlimit(resource.RLIMIT_FSIZE)
    # Room for the best weights, but not for the file that also holds the optimiser.
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 * Path("whole/checkpoints/VQRec.pth").stat().st_size, limits[1]))
    try:
        status = main([*flags, "--output=full"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2
    assert "VQRec.progress.pth" in capsys.readouterr().err.splitlines()[-1]
    assert main([*flags, "--output=full", "--resume"]) == 0
    assert capsys.readouterr().out.splitlines()[:2] == expected


def test_a_gpu_that_does_not_exist(ring, capsys):
    assert main(["--model=MostPop", "--gpu_id=99"]) == 2
    assert "There is no GPU 99" in capsys.readouterr().err


@pytest.mark.parametrize("model", ["VQRecPlus", "DLPRPlus", "SASRec", "EASE", "MostPop"])
def test_a_user_with_one_item_a_user_with_all_and_fewer_items_than_k(tmp_path, model):
    histories = {"one": "0", "all": "012345", "u": "1023", "v": "3240", "w": "51"}
    rows = [(user, item, time) for user, items in histories.items() for time, item in enumerate(items)]
    titles = [(item, f"thing number {item}") for item in "531024"]
    files = write_files(tmp_path, "d", inter=[HEADER, *rows], item=["item_id:token\ttitle:token_seq", *titles])
    run = recbole_vq.train(model, **files, **SMALL, epochs=2, exclude_seen=True)
    assert (run.result["protocol"]["test_users"], run.test["recall@10"]) == (4, 1)


def test_chinese_titles_under_an_ascii_locale_with_two_runs_sharing_a_cache(ring, tmp_path):
    shutil.copytree(Path(ring["data_path"], "ring"), tmp_path / "ring")
    titles = [(f"i{item}", "茶壶" + chr(0x4E00 + item)) for item in range(40)]
    write_files(tmp_path, "ring", item=["item_id:token\ttitle:token_seq", *titles])
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "RECBOLE_VQ_CACHE": str(tmp_path / "cache")}
    script = Path(__file__).parents[2] / "run_recbole_vq.py"
    command = [sys.executable, script, "--model=VQRecPlus", "--dataset=ring", "--data_path=.", "--epochs=1"]
    runs = [subprocess.Popen([*command, f"--output={name}"], env=os.environ | plain) for name in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    one, other = (read_folder(Path(name, "model")) for name in "ab")
    assert dict(zip(one.items.ids, one.items.texts, strict=True)) == dict(titles)
    assert (one.arrays["items"]["codes"] == other.arrays["items"]["codes"]).all()


def test_a_long_window_is_read_a_few_users_at_a_time(ring):
    settings = {**ring, **SMALL, "MAX_ITEM_LIST_LENGTH": 1000, "epochs": 0}
    _, (_, _, test), _ = build("VQRecPlus", **settings)
    served = recbole_vq.load(recbole_vq.train("VQRecPlus", **settings).output / "model").recommend_all(k=1)
    for sizes in ([len(batch.interaction) for batch in test], [*map(len, served)]):
        assert sum(sizes) == 150
        assert max(sizes) * 1000**2 * 4 <= 64 * 2**20
