"""The manual's example of a new feature group, applied to a copy of the package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import ROOT, blocks
from planted import SHOP_COLUMNS

import recbole_vq
from recbole_vq.jobs.pipeline import second_stage

PAGE = "docs/architecture.md"
ITEMS = 700
SERIES = 100
SETTINGS = {
    "dataset": "log",
    "ranker": True,
    "ranker_candidates": 20,
    "ranker_rehearsals": 0,
    "ranker_without": ["words"],
    "pretrained_ranker": None,
    "yardsticks": False,
}
SCRIPT = f"""
import json, recbole_vq

def listed(folder, k):
    table = recbole_vq.load(folder).recommend(history=["p5"], k=k, explain=True)
    return dict(zip(table["item_id"], table["reasons"]))

recbole_vq.Config("VQRank", config_dict=dict(ranker_without=["series"]))
run = recbole_vq.train("MostPop", output="new", **{SETTINGS!r})
print(json.dumps([run.test["recall@10"], listed("new/model", 3), listed("earlier/model", 100)]))
"""


def prepare_log():
    """Each user keeps to one series, which counts are too thin to reveal. A title begins with its series."""
    random = np.random.default_rng(0)
    rows = []
    for user in range(300):
        series = np.arange(user % SERIES, ITEMS, SERIES)
        for step, item in enumerate(random.choice(series, 4, replace=False)):
            rows.append((f"c{user}", f"p{item}", 10 * user + step, f"series{item % SERIES} part{item}"))
    log = pd.DataFrame(rows, columns=["customer", "product", "when", "title"])
    recbole_vq.prepare(log, **SHOP_COLUMNS, text="title", output="dataset/log")


def copy_with_the_example():
    examples = blocks(PAGE, "py")
    [place] = [place for place, example in enumerate(examples) if "(FeatureGroup)" in example]
    source, registration = examples[place : place + 2]
    for folder in ("recbole_vq", "props"):
        shutil.copytree(ROOT / folder, folder)
    Path("recbole_vq/ranker/features/series.py").write_text(source)
    registry = Path("recbole_vq/ranker/features/__init__.py")
    registry.write_text(registry.read_text().replace("_REGISTERED = {\n", "_REGISTERED = {\n" + registration))


def test_one_file_and_one_line_make_a_feature_that_is_fitted_stored_served_and_explained(monkeypatch):
    prepare_log()
    monkeypatch.setattr(second_stage, "within_reach", lambda *_: {})
    without = recbole_vq.train("MostPop", output="earlier", **SETTINGS)
    assert without.result["ranker"]["served"] == "ranker"
    before = recbole_vq.load("earlier/model").recommend(history=["p5"], k=100, explain=True)
    copy_with_the_example()

    environment = os.environ | {"PYTHONPATH": "."}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    recall, listed, earlier = json.loads(done.stdout.splitlines()[-1])
    assert recall > 0.95 > 0.7 > without.test["recall@10"]
    assert [int(item[1:]) % SERIES for item in listed] == [5, 5, 5]
    assert all("in the same series as " in reasons for reasons in listed.values()), listed
    assert [*earlier.items()] == [*zip(before["item_id"], before["reasons"], strict=True)]
    with pytest.raises(recbole_vq.ModelFolderError, match="lacks: series.same. Upgrade"):
        recbole_vq.load("new/model").recommend(history=["p5"])
