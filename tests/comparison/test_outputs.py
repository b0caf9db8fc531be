"""What compare and tune find in their folder: a user's own files, and an earlier result."""

import shutil
from pathlib import Path

import pytest

from recbole_vq import MostPop, SettingsError, compare, tune


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name[0] != "."}


@pytest.mark.parametrize(
    "name", ["report.html", "report.md", "report.tex", "report.csv", "yardsticks.csv", "best.yaml", "trials.csv"]
    + ["study.log"]
)  # fmt: skip
def test_a_users_own_file_stops_the_command_before_any_work(ring, name):
    Path("out").mkdir()
    Path("out", name).write_text("# The best of 3 trials: my notes")
    before = contents("out")
    with pytest.raises(SettingsError, match=f"{name} .* Move it away"):
        if name.startswith(("report", "yard")):
            compare(models="MostPop", **ring, output="out", overwrite=True)
        else:
            tune("ItemKNN", **ring, output="out", overwrite=True)
    assert contents("out") == before


def test_tune_keeps_an_edited_result_and_the_users_checkpoints(ring):
    Path("out/checkpoints").mkdir(parents=True)
    Path("out/checkpoints/mine.pth").write_text("weights")
    abandoned = Path("out", f".trial-{'0' * 32}")
    abandoned.mkdir()
    file = tune("ItemKNN", **ring, trials=1, output="out").file
    assert Path("out/checkpoints/mine.pth").read_text() == "weights" and not [*Path("out").glob(".trial-*")]
    file.write_text(edited := file.read_text() + "topk: [5]\n")
    with pytest.raises(SettingsError, match="has been edited"):
        tune("ItemKNN", **ring, trials=2, output="out")
    assert file.read_text() == edited


def test_a_study_outlives_an_overwrite_that_fails(ring):
    first = tune("BPR", **ring, epochs=1, trials=2, output="out")
    best = first.file.read_text()
    with pytest.raises(Exception, match="training loss"):
        tune("BPR", **ring, epochs=3, learning_rate=1e30, output="out", overwrite=True)
    assert first.file.read_text() == best
    assert tune("BPR", **ring, epochs=1, trials=2, output="out").trials.equals(first.trials)


def test_a_run_outlives_an_overwrite_that_fails_and_notes_outlive_one_that_works(bare):
    class Fragile(MostPop):
        def __init__(self, config, dataset):
            assert not Path("broken").exists(), "Out of order."
            super().__init__(config, dataset)

    settings = {**bare, "models": [Fragile], "output": "out"}
    first = compare(**settings)
    folder = Path("out", first.table.folders[0])
    (folder / "notes.txt").write_text("mine")
    written = (folder / "result.json").stat().st_mtime_ns
    Path("broken").touch()
    failed = compare(**settings, overwrite=True)
    assert failed.failed == [folder] and "Its earlier result is shown" in failed.text
    assert failed.table.equals(first.table) and (folder / "result.json").stat().st_mtime_ns == written
    Path("broken").unlink()
    assert not compare(**settings, overwrite=True).failed
    assert (folder / "result.json").stat().st_mtime_ns > written and (folder / "notes.txt").read_text() == "mine"


def test_a_tilde_is_the_home_folder(ring, monkeypatch, tmp_path):
    home = tmp_path / "home"
    shutil.copytree(ring["data_path"], home / "data")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    (home / "space.yaml").write_text("k: [5, 100]")
    (home / "fixed.yaml").write_text("data_path: ~/data")
    (home / "file.yaml").write_text("{models: [MostPop], datasets: [ring], output: ~/c, yardsticks: False}")
    shared = {"config_files": "~/fixed.yaml", "dataset": "ring"}
    tune("ItemKNN", **shared, space="~/space.yaml", trials=1, output="~/t", storage="sqlite:///~/studies.db")
    assert not compare("~/file.yaml", **shared).failed
    assert all((home / name).is_file() for name in ("t/best.yaml", "c/report.html", "studies.db"))
    assert [*Path().iterdir()] == [Path("home")]
