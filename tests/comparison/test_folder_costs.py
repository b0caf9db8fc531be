"""Costs that result.json leaves out, from runs that are made in this process."""

import json
import re
from pathlib import Path

import pytest
from planted import SMALL

from recbole_vq import train
from recbole_vq.store.folder import read_folder
from recbole_vq.studies.comparison.folder_costs import folder_costs
from recbole_vq.studies.comparison.worker import read_finished


def logged_seconds(text):
    return sum(map(float, re.findall(r"Epoch \d+: loss \S+ in (\S+) s", text)))


def test_a_ranked_model_costs_all_that_it_stores_also_in_a_run_that_did_not_say(ring):
    run = train("VQRank", **ring, **SMALL, epochs=0, fit_ranker=False, yardsticks=False, output="run")
    Path("run/costs.json").write_text('{"bytes_per_item": null}')
    costs = read_finished(run.output)
    arrays = read_folder(run.output / "model").arrays
    ease = 8 * len(arrays["ease"]["weights"]) + 8 * 41
    assert costs["bytes_per_item"] == pytest.approx(8 + ease / 40, abs=0.1)
    tables, log = 8 * 256 * 32 * 4, 1318 * 16
    on_disk = sum(path.stat().st_size for path in Path("run/model").rglob("*") if path.is_file())
    assert tables + ease + log < costs["model_bytes"] < on_disk + log
    assert json.loads(Path("run/costs.json").read_text())["model_bytes"] == costs["model_bytes"]


def test_s3recs_time_has_its_pre_training(ring):
    small = {"hidden_size": 8, "inner_size": 8, "n_layers": 1, "MAX_ITEM_LIST_LENGTH": 4, "item_attribute": "title"}
    files = {"dataset": "ring", "data_path": ring["data_path"]}
    run = train("S3Rec", **files, **small, epochs=1, yardsticks=False, output="run")
    pretraining = logged_seconds(Path("run/log.txt").read_text().partition("Stage finetune")[0])
    costs = folder_costs(run.output, run.result)
    assert 0 < pretraining < costs["other_training_seconds"] + 0.06
    assert "pretraining_seconds" not in costs


def test_a_pre_trained_start_costs_its_source_and_the_training_that_was_not_kept(ring):
    source = train("VQRecPlus", **ring, **SMALL, epochs=1, yardsticks=False, output="source")
    run = train("VQRecPlus", **ring, pretrained="source/model", epochs=1, yardsticks=False, output="run")
    seconds = {}
    for kept in (True, False):
        costs = folder_costs(run.output, run.result | {"pretraining": {"kept": kept}})
        seconds[kept] = costs["other_training_seconds"]
    assert seconds[not run.result["pretraining"]["kept"]] == pytest.approx(run.result["seconds"]["train"], abs=0.002)
    assert min(seconds.values()) > 0
    assert costs["pretraining_seconds"] == source.result["seconds"]["train"]
    Path("source/result.json").unlink()
    assert folder_costs(run.output, run.result)["pretraining_seconds"] is None
