"""Models and data sets of the user's own, and what a run's process is given."""

import json
import os
import sys
import time
from pathlib import Path

import numba
import pandas as pd
import pytest
import torch
from numba.core.event import install_listener
from planted import SHOP_COLUMNS, shop_orders

from recbole_vq import DataError, MostPop, SettingsError, compare, evaluate, prepare, train, tune
from recbole_vq.cli import main
from recbole_vq.studies.comparison.compiling import CompileClock
from recbole_vq.studies.comparison.plan import make_plan

MODULE = """
from recbole_vq import MostPop

class Signed(MostPop):
    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.sign = config["my_sign"] or 1

    def full_sort_predict(self, interaction):
        return self.sign * super().full_sort_predict(interaction)
"""


@pytest.fixture
def own(monkeypatch):
    Path("own_signed.py").write_text(MODULE)
    yield "own_signed:Signed"
    sys.modules.pop("own_signed", None)


def test_a_named_class_is_compared_with_a_setting_that_only_it_has(own, bare, caplog):
    flags = [f"--{key}={value}" for key, value in bare.items() if key != "item_vectors"]
    assert main(["compare", f"--models={own},MostPop", "--my_sign=-1", "--output=out", *flags]) == 0
    score = pd.read_csv("out/report.csv").set_index("label")["ndcg@10"]
    assert score[own] == train(own, **bare, my_sign=-1).test["ndcg@10"] != score["MostPop"]
    plan = make_plan(None, {**bare, "models": [own, "BPR"], "epohcs": 1, "n_heads": 4})
    assert [(entry.config["epohcs"], entry.config["n_heads"]) for entry in plan.entries] == [(1, 4), (None, None)]
    assert "Signed does not declare the setting epohcs. Did you mean 'epochs'?" in caplog.text


def test_a_named_class_is_tuned_and_its_best_file_enters_a_comparison(own, bare):
    Path("space.yaml").write_text("my_sign: [-1, 1]")
    tuning = tune(own, **bare, space="space.yaml")
    scores = tuning.trials.set_index("my_sign")["ndcg@10"]
    assert len(scores) == 3 and scores[1] != scores[-1]
    [entry] = make_plan(None, {**bare, "models": {"Tuned": {"config_files": tuning.file}}}).entries
    assert (entry.model, entry.config["my_sign"]) == (own, tuning.best.get("my_sign"))


def test_classes_made_by_one_function_are_told_apart_and_get_their_share_of_the_threads(bare, monkeypatch):
    def signed(sign):
        class Signed(MostPop):
            def full_sort_predict(self, interaction):
                Path(f"threads{sign}").write_text(json.dumps([torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS]))
                return sign * super().full_sort_predict(interaction)

        return Signed

    environment = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 6)
    comparison = compare(models={"Up": signed(1), "Down": {"model": signed(-1)}}, **bare, jobs=2)
    assert not comparison.failed and comparison.table["ndcg@10"].nunique() == 2
    assert Path("threads1").read_text() == Path("threads-1").read_text() == "[3, 3]"


def test_a_class_that_cannot_leave_the_process_is_refused_with_the_cure(bare):
    class Attached(MostPop):
        lines = (line for line in "ab")

    with pytest.raises(SettingsError, match="package.module:Class"):
        compare(models=[Attached], **bare)


def test_vqrank_is_tuned_compared_and_scored_again_without_item_text():
    prepare(shop_orders(users=40), **SHOP_COLUMNS, output="dataset/shop")
    protocol = {"dataset": "shop", "split_by": "basket", "exclude_seen": False, "yardsticks": False}
    tuning = tune("VQRank", **protocol, epochs=1, hidden_size=8, inner_size=8, ranker_rehearsals=0, trials=1)
    models = {"VQRank": {"config_files": tuning.file}}
    comparison = compare(models=models, **protocol)
    row = comparison.table.iloc[0]
    assert row["valid_ndcg@10"] == tuning.score > 0.5
    assert evaluate(comparison.output / row.folders / "model")["test"]["ndcg@10"] == row["ndcg@10"]
    with pytest.raises(DataError, match="VQRecPlus cannot run on shop"):
        compare(models=models | {"VQRecPlus": {}}, **protocol, output="with_another")


def test_both_commands_go_through_the_ranker(bare):
    Path("space.yaml").write_text("ranker_passes: [2, 8]")
    tuning = tune("MostPop", **bare, ranker=True, space="space.yaml", trials=1)
    models = {"MostPop": {}, "Ranked": {"config_files": tuning.file}}
    table = compare(models=models, **bare).table.set_index("label")
    assert table["valid_ndcg@10"]["Ranked"] == tuning.score
    # Popularity cannot follow the ring, and lists only the same few items.
    assert table.gain["Ranked"] > 0.5 and table.coverage["Ranked"] > table.coverage["MostPop"]


def test_dataframes_give_what_their_files_give(finished, ring):
    events = pd.read_csv(Path(ring["data_path"], "ring/ring.inter"), sep="\t", header=0, names=["who", "what", "when"])
    fewer = {"dataset": events[events.who < "u5"].rename(columns={"who": "buyer"}), "user": "buyer"}
    options = {"models": "MostPop", "user": "who", "item": "what", "time": "when", "yardsticks": False}
    table = compare(datasets={"all": events, "some / few": fewer}, **options).table.set_index("dataset")
    files = finished[1].table.set_index(["dataset", "label"])
    assert table["ndcg@10"]["all"] == files["ndcg@10"]["ring", "MostPop"] != table["ndcg@10"]["some / few"]

    [first], [again], [other] = (
        make_plan(None, {"dataset": frame, **options}).entries for frame in (events, events.copy(), events[1:])
    )
    assert first.folder == again.folder != other.folder
    with pytest.raises(SettingsError, match="Name the DataFrame's columns"):
        compare(dataset=events, models="MostPop")


def test_the_clock_counts_compiling_once_and_running_never():
    inner = numba.njit(lambda value: value + 1)
    outer = numba.njit(lambda value: 2 * inner(value))
    clock, times, cpu = CompileClock(), [time.perf_counter()], time.process_time()
    with install_listener("numba:compile", clock):
        for _ in range(2):
            outer(1)
            times.append(time.perf_counter())
    assert 0 < clock.seconds_between(*times[:2]) <= times[1] - times[0]
    assert clock.seconds_between(*times[1:]) == 0 and 0 < clock.cpu_seconds <= time.process_time() - cpu
