import json
import re
import shutil
from pathlib import Path

import pytest
from planted import SMALL, write_ring

import recbole_vq
from recbole_vq import DataError, SettingsError, evaluate
from recbole_vq.cli import main

METRICS = {"metrics": ["Recall", "NDCG", "ItemCoverage"], "topk": [3], "epochs": 4}


@pytest.fixture(scope="module")
def runs(ring, tmp_path_factory):
    settings = {"VQRecPlus": ring | SMALL, "DLPRPlus": {key: ring[key] for key in ("dataset", "data_path")}}
    return {
        name: recbole_vq.train(name, output=tmp_path_factory.mktemp(name), **own, **METRICS)
        for name, own in settings.items()
    }


def edited(ring, old, new):
    """A copy of the ring with a pattern replaced in its files."""
    folder = Path(shutil.copytree(Path(ring["data_path"], "ring"), "other/ring"))
    for path in (folder / "ring.inter", folder / "ring.item"):
        path.write_text(re.sub(old, new, path.read_text()))
    return "other"


@pytest.mark.parametrize("name", ["VQRecPlus", "DLPRPlus"])
def test_a_folder_scores_what_its_run_reported(runs, name, capsys, caplog):
    assert main(["evaluate", str(runs[name].output / "model"), "--output=again.json"]) == 0
    result, reported = json.loads(Path("again.json").read_text()), runs[name].result
    for key in ("model", "dataset", "protocol"):
        assert result[key] == reported[key]
    for key in ("valid", "test"):
        assert result[key] == pytest.approx(reported[key], abs=1e-6)
    assert f"recall@3 {reported['test']['recall@3']:.4f}" in capsys.readouterr().out
    assert "too high" not in caplog.text


def test_another_protocol_gives_what_a_run_under_it_would(runs, ring):
    protocol = {"eval_args": {"mode": {"valid": "full", "test": "uni10"}}}
    run = recbole_vq.train("DLPRPlus", dataset="ring", data_path=ring["data_path"], **METRICS, **protocol)
    result = evaluate(runs["DLPRPlus"].output / "model", **protocol)
    assert result["test"] == pytest.approx(run.test) != runs["DLPRPlus"].test


def test_items_under_other_ids_are_encoded_and_users_are_folded_in(runs, ring):
    result = evaluate(runs["VQRecPlus"].output / "model", data_path=edited(ring, "i1\t", "x1\t"))
    assert result["test"]["recall@3"] == pytest.approx(runs["VQRecPlus"].test["recall@3"], abs=0.02)
    strangers = write_ring(Path("strangers"), seed=1)["data_path"]
    path = Path(strangers, "ring", "ring.inter")
    path.write_text(path.read_text().replace("\nu", "\nstranger"))
    assert evaluate(runs["DLPRPlus"].output / "model", data_path=strangers)["test"]["recall@3"] > 0.4


def test_a_retired_item_is_a_miss(runs, ring, caplog):
    folder = shutil.copytree(runs["VQRecPlus"].output / "model", "model")
    recbole_vq.load(folder).remove_items([f"i{number}" for number in range(1, 40)])
    users = evaluate(folder)["test"]["recall@3"] * 150
    rows = Path(ring["data_path"], "ring", "ring.inter")
    last = {user: item for user, item, _ in map(str.split, rows.read_text().splitlines()[1:])}
    assert users == pytest.approx([*last.values()].count("i0"), abs=0.01)
    assert "39 items are retired" in caplog.text


def test_a_split_that_the_model_has_trained_on_gets_a_warning(runs, caplog):
    evaluate(runs["DLPRPlus"].output / "model", split_by="time", time_cutoffs=[2, 3])
    assert "too high" in caplog.text


def test_a_single_cutoff_tests_on_all_that_follows_it(runs):
    folder = runs["DLPRPlus"].output / "model"
    assert main(["evaluate", str(folder), "--split_by=time", "--time_cutoffs=4", "--output=single.json"]) == 0
    single = json.loads(Path("single.json").read_text())
    assert single["valid"] == {}
    assert single["test"] == evaluate(folder, split_by="time", time_cutoffs=[4, 4])["test"]
    assert single["protocol"]["test_users"] == 150


def test_a_setting_of_the_model_changes_nothing_and_says_so(runs, caplog):
    result = evaluate(runs["VQRecPlus"].output / "model", history_term=False, temperature=5.0)
    assert result["test"] == pytest.approx(runs["VQRecPlus"].test, abs=1e-6)
    assert "history_term is ignored" in caplog.text
    assert "temperature is ignored" in caplog.text


def test_refusals(runs, ring):
    with pytest.raises(SettingsError, match="hidden_size is fixed"):
        evaluate(runs["VQRecPlus"].output / "model", hidden_size=64)
    with pytest.raises(DataError, match="knows no item"):
        evaluate(runs["DLPRPlus"].output / "model", data_path=edited(ring, r"\bi(\d)", r"x\1"))


def test_a_pretrained_folder_is_scored_on_a_catalogue_that_it_never_saw():
    for seed, name in enumerate("AB"):
        settings = write_ring(Path("data"), name, seed=seed)
    # The same ring and vectors as B's, under ids that the folder spells B/i0, B/i1, ...
    write_ring(Path("data"), "C", seed=1)
    del settings["dataset"]
    folder = recbole_vq.pretrain("VQRecPlus", datasets=["A", "B"], **settings, **SMALL, epochs=8).output / "model"
    with pytest.raises(SettingsError, match="--dataset"):
        evaluate(folder)
    assert evaluate(folder, dataset="C")["test"]["recall@10"] > 0.9
    assert recbole_vq.load(folder).info()["added_items"] == 0
