"""A run deletes or replaces only what a run made, and only once the new result is whole."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
from planted import SHOP_COLUMNS, SMALL, shop_orders, write_ring

import recbole_vq
from recbole_vq import DataError, SettingsError
from recbole_vq.jobs.pipeline import training_data


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    "name", ["settings.yaml", "log.txt", "result.json", "per_user.npz", "checkpoints/mine.pth", "model/weights.bin"]
)
def test_a_users_own_file_is_never_replaced(ring, name, overwrite):
    path = Path("mine", name)
    path.parent.mkdir(parents=True)
    path.write_text("epochs: 1\n")
    with pytest.raises(SettingsError, match="is no run's folder"):
        recbole_vq.train("MostPop", **ring, output="mine", overwrite=overwrite)
    assert files_in("mine") == {path: b"epochs: 1\n"}


def test_overwriting_keeps_what_the_user_put_in_the_runs_folder(ring):
    recbole_vq.train("DLPR", **ring, epochs=1, refit=True, output="run")
    mine = [Path("run", name) for name in ("notes.txt", "checkpoints/mine.pth", "model/README")]
    for path in mine:
        path.write_text("mine")
    recbole_vq.train("ITQ", **ring, epochs=1, output="run", overwrite=True)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert not [*Path("run").rglob("DLPR*"), *Path("run").glob(".draft")]
    assert Path("run/checkpoints/ITQ.pth").is_file()
    assert recbole_vq.load("run/model").info()["model"] == "ITQ"


@pytest.mark.parametrize("fault", [{"dataset": "typo"}, {"item_vectors": "none.npy"}, {"learning_rate": 1e30}])
def test_a_failed_overwrite_leaves_the_old_run_as_it_was(ring, fault):
    recbole_vq.train("ITQ", **ring, epochs=1, output="run")
    before = files_in("run")
    with pytest.raises(recbole_vq.RecboleVQError):
        recbole_vq.train("VQRec", **ring | SMALL | fault, epochs=1, output="run", overwrite=True)
    assert files_in("run") == before


def test_a_killed_overwrite_resumes_while_the_old_model_serves(ring, monkeypatch):
    whole = recbole_vq.train("DLPRPlus", **ring, epochs=2)
    recbole_vq.train("ITQ", **ring, epochs=1, output="run")
    with monkeypatch.context() as patch:
        patch.setattr(training_data, "folder_content", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            recbole_vq.train("DLPRPlus", **ring, epochs=2, output="run", overwrite=True)
    assert recbole_vq.load("run/model").info()["model"] == "ITQ"
    assert recbole_vq.train("DLPRPlus", **ring, epochs=2, output="run", resume=True).test == whole.test
    assert recbole_vq.load("run/model").info()["model"] == "DLPRPlus"
    assert "Resuming after epoch 2" in Path("run/log.txt").read_text()


@pytest.mark.parametrize("epochs", [1, 2])
def test_resuming_a_finished_run_keeps_added_and_retired_items(ring, epochs):
    recbole_vq.train("VQRecPlus", **ring, **SMALL, epochs=1, output="run")
    model = recbole_vq.load("run/model")
    model.add_items(["new"], vectors=np.ones((1, 16)))
    model.remove_items("i3")
    recbole_vq.train("VQRecPlus", **ring, **SMALL, epochs=epochs, output="run", resume=True)
    listed = {*recbole_vq.load("run/model").recommend(history=["i0"], k=50)["item_id"]}
    assert "new" in listed
    assert "i3" not in listed


@pytest.mark.parametrize("file", ["ring.item", "vectors.npy"])
def test_resuming_on_other_text_or_vectors_is_refused(tmp_path, file):
    settings = write_ring(tmp_path) | SMALL | {"epochs": 1, "output": "run"}
    recbole_vq.train("VQRecPlus", **settings)
    path = tmp_path / "ring" / file
    if file == "ring.item":
        path.write_text(path.read_text().replace("red", "pink"))
    else:
        np.save(path, -np.load(path))
    with pytest.raises(DataError, match="The data has changed"):
        recbole_vq.train("VQRecPlus", **settings, resume=True)


def test_a_tilde_is_the_home_folder(ring, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    recbole_vq.train("MostPop", **ring, output="~/run")
    assert (tmp_path / "home/run/result.json").is_file()
    assert not Path("~").exists()


def test_a_start_from_a_model_that_saw_the_test_rows_is_warned_of(ring):
    for refit in (False, True):
        source = recbole_vq.train("VQRecPlus", **ring, **SMALL, epochs=0, refit=refit)
        run = recbole_vq.train(**ring, epochs=0, pretrained=source.output / "model")
        assert any("metrics are too high" in warning for warning in run.result["warnings"]) == refit
    shutil.copytree(Path(ring["data_path"], "ring"), "dataset/ring")
    with Path("dataset/ring/ring.inter").open("a") as file:
        file.write("late\ti1\t1\n")
    grown = recbole_vq.train(**ring | {"data_path": "dataset"}, epochs=0, pretrained=source.output / "model")
    assert any("metrics are too high" in warning for warning in grown.result["warnings"])


def test_every_result_carries_the_best_simple_rule_and_warns_when_it_loses(caplog):
    recbole_vq.prepare(shop_orders(), **SHOP_COLUMNS, output="dataset/shop")
    protocol = {"dataset": "shop", "split_by": "basket", "exclude_seen": False}
    rule = recbole_vq.train("BuyAgain", **protocol)
    assert "loses to a simple rule" not in caplog.text
    with caplog.at_level(logging.WARNING):
        run = recbole_vq.train("Pop", **protocol, epochs=1)
    assert run.result["yardstick"]["model"] == "BuyAgain"
    assert all(run.result["yardstick"][key] == rule.result[key] for key in ("test", "test_repeats", "test_first_time"))
    assert "Pop loses to a simple rule" in caplog.text
    assert recbole_vq.train("MostPop", **protocol, yardsticks=False).result["yardstick"] is None
