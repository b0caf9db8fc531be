import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from planted import write_files, write_ring
from scipy import stats

from recbole_vq import DataError, SettingsError, compare
from recbole_vq.cli import main
from recbole_vq.studies.comparison import baselines


def rows(comparison, dataset="ring"):
    return comparison.table[comparison.table.dataset == dataset].set_index("label")


def folders(comparison, label):
    return [comparison.output / name for name in rows(comparison).folders[label].split()]


def results(comparison, label):
    return [json.loads((folder / "result.json").read_text()) for folder in folders(comparison, label)]


def per_user(comparison, label):
    return np.mean([np.load(folder / "per_user.npz")["ndcg@10"] for folder in folders(comparison, label)], axis=0)


def written_at(output):
    return {path: path.stat().st_mtime_ns for path in Path(output).glob("*/*/result.json")}


def test_the_three_families_get_one_protocol(finished):
    _, comparison = finished
    protocols = [results(comparison, label)[0]["protocol"] for label in ("VQRecPlus", "SASRec", "ITQ", "BPR")]
    assert all(protocol == protocols[0] for protocol in protocols)
    assert (protocols[0]["exclude_seen"], protocols[0]["test_users"]) == (True, 150)


def test_a_failed_run_is_shown_and_the_rest_go_on(finished):
    _, comparison = finished
    status = rows(comparison).status
    assert status["Diverging"] == "failed" and set(status.drop("Diverging")) == {"done"}
    assert comparison.failed == folders(comparison, "Diverging")
    assert "Diverging on ring, seed 2020 failed: The training loss became" in comparison.text


def test_the_statistics_are_scipys_on_the_runs_own_files(finished, odd):
    _, comparison = finished
    table, popular = rows(comparison), per_user(comparison, "MostPop")
    scores = [result["test"]["ndcg@10"] for result in results(comparison, "BPR")]
    assert [*table.loc["BPR", ["ndcg@10", "ndcg@10_std"]]] == pytest.approx([np.mean(scores), np.std(scores, ddof=1)])
    users = per_user(comparison, "BPR")
    interval = stats.t.interval(0.95, 149, users.mean(), stats.sem(users))
    assert [*table.loc["BPR", ["interval_low", "interval_high"]]] == pytest.approx(interval)
    assert table.gain[odd] == pytest.approx(table["ndcg@10"][odd] - table["ndcg@10"]["MostPop"], abs=1e-5)
    assert table.gain[odd] > 0.2
    tested = table.p_holm.dropna()
    raw = [stats.ttest_rel(per_user(comparison, label), popular).pvalue for label in tested.index]
    assert len(tested) == 5 and tested.min() == pytest.approx(5 * min(raw), abs=0)


def test_the_added_baselines_stand_beside_the_models_and_leave_their_results_alone(finished):
    file, comparison = finished
    added = comparison.yardsticks.set_index("label")
    assert [*added.index] == ["Trending", "BuyAgain", "TIFUKNN", "PCTM", "SparseEASE"]
    assert {*added.dataset, *added.status, *added.baseline, *added.exclude_seen} == {"ring", "done", "MostPop", True}
    # Each item has one successor, which is all that PCTM counts.
    assert added["recall@10"]["PCTM"] > 0.95 and "PCTM (added baseline)" in comparison.text
    result = json.loads((comparison.output / added.folders["PCTM"] / "result.json").read_text())
    assert result["protocol"] == results(comparison, "SASRec")[0]["protocol"] and result["epochs"] == 1
    assert not result.get("yardsticks")
    assert not any("PCTM" in str(path) for path in written_at(comparison.output))

    shutil.copytree(comparison.output, "out")
    without = compare(file, output="out", yardsticks=False)
    assert without.table.equals(comparison.table) and without.yardsticks.empty
    assert "PCTM" not in Path("out/report.html").read_text(encoding="utf-8") + Path("out/yardsticks.csv").read_text()


def test_an_added_baseline_that_saw_other_data_is_left_out(finished):
    file, comparison = finished
    shutil.copytree(comparison.output, "out")
    [path] = Path("out/ring/yardsticks").glob("PCTM-*/result.json")
    path.write_text(path.read_text().replace('"fingerprint": "', '"fingerprint": "other'))
    again = compare(file, models="MostPop", dataset="ring", output="out")
    assert "PCTM" not in {*again.yardsticks.label} and "are left out: PCTM" in again.text


def test_costs(finished, odd):
    _, comparison = finished
    table = rows(comparison).drop("Diverging")
    sizes = table.bytes_per_item
    assert dict(sizes[["VQRecPlus", "ITQ", "BPR", "SASRec"]]) == {"VQRecPlus": 4, "ITQ": 2, "BPR": 32, "SASRec": 64}
    assert sizes[odd] > 8
    # ITQ's 40 items and 150 users have 2 bytes each, and BPR's 32, with RecBole's padding.
    assert table.model_mb["BPR"] == pytest.approx((41 + 151) * 32 / 1e6)
    assert table.model_mb["VQRecPlus"] > 4 * 256 * 16 * 4 / 1e6 > table.model_mb["ITQ"] > 190 * 2 / 1e6
    assert (comparison.yardsticks.model_mb > 1318 * 8 / 1e6).all()
    assert table.coverage[odd] == 1 and 10 / 40 <= table.coverage["MostPop"] <= 21 / 40
    assert (table[["train_seconds", "cpu_seconds", "peak_memory_mb"]] > 0).all(axis=None)
    assert table.query_ms["SASRec"] > 0


def test_measuring_costs_trains_no_further(finished):
    _, comparison = finished
    for label in ("VQRecPlus", "SASRec", "ITQ"):
        [folder], [result] = folders(comparison, label), results(comparison, label)
        [progress] = folder.glob("checkpoints/*.progress.pth")
        assert torch.load(progress)["counters"]["history"] == result["history"]


def test_run_again_it_redoes_only_what_changed(tmp_path):
    settings = {
        **write_ring(tmp_path / "a"),
        "models": "BPR,MostPop",
        "epochs": 1,
        "output": "out",
        "yardsticks": False,
    }
    first, before = compare(**settings), written_at("out")
    shutil.move(tmp_path / "a", tmp_path / "b")
    settings["data_path"] = "b"
    assert compare(**settings, n_heads=4).table.equals(first.table)
    assert written_at("out") == before

    compare(**settings, embedding_size=8)
    assert [path.parent.name[:3] for path, _ in written_at("out").items() - before.items()] == ["BPR"]
    write_ring(tmp_path / "b", seed=1)
    edited, before = compare(**settings), written_at("out")
    assert len(before) == 5 and (edited.table["ndcg@10"] != first.table["ndcg@10"]).all()
    compare(**settings | {"models": "MostPop"}, overwrite=True)
    assert [path.parent.name[:7] for path, _ in written_at("out").items() - before.items()] == ["MostPop"]


def test_a_sequential_model_on_timeless_data_is_refused_before_any_training(tmp_path):
    inter = [(f"u{user}", f"i{(user + step) % 9}") for user in range(9) for step in range(4)]
    files = write_files(tmp_path, "d", inter=["user_id:token\titem_id:token", *inter])
    with pytest.raises(DataError, match="SASRec cannot run on d: .* has no timestamp field"):
        compare(models="MostPop,SASRec", **files, output="out")
    with pytest.raises(DataError, match="VQRec cannot run on d: .*d.item"):
        compare(models="MostPop,VQRec", **files, eval_args={"order": "FO"}, output="out")
    assert not Path("out/d").exists()


@pytest.mark.parametrize(
    "setting", [{"user_inter_num_interval": "[8,inf)"}, {"eval_args": {"mode": "uni5"}}, {"split_by": "time"}]
)
def test_a_model_with_data_of_its_own_is_refused(ring, setting):
    with pytest.raises(SettingsError, match=f"MostPop and BPR do not see the same .* differ in {[*setting][0]}"):
        compare(models={"MostPop": {}, "BPR": setting}, **ring, output="out")
    assert not Path("out/ring").exists()


@pytest.mark.parametrize("part", ["dataset", "protocol"])
def test_the_fingerprints_that_runs_recorded_are_checked(finished, part):
    file, comparison = finished
    shutil.copytree(comparison.output, "out")
    path = Path("out", rows(comparison).folders["SASRec"], "result.json")
    result = json.loads(path.read_text())
    result[part]["fingerprint"] = "other"
    path.write_text(json.dumps(result))
    with pytest.raises(SettingsError, match="MostPop and SASRec do not see the same"):
        compare(file, models="MostPop,SASRec", output="out", yardsticks=False)


def test_with_unequal_seeds_a_gain_is_the_difference_of_the_means_beside_it(ring, monkeypatch):
    monkeypatch.setattr(baselines, "COUNTING_BASELINES", ["BuyAgain"])
    models = {"MostPop": {"seeds": [2]}, "ItemKNN": {"seeds": [1, 2]}}
    comparison = compare(models=models, **ring, eval_args={"order": "RO", "split": {"RS": [0.6, 0.2, 0.2]}}, jobs=2)
    [popular], [other_split, near] = results(comparison, "MostPop"), results(comparison, "ItemKNN")
    assert popular["protocol"] == near["protocol"] != other_split["protocol"]
    gain = (near["test"]["ndcg@10"] + other_split["test"]["ndcg@10"]) / 2 - popular["test"]["ndcg@10"]
    assert rows(comparison).gain["ItemKNN"] == pytest.approx(gain, abs=1e-5)
    assert [*comparison.yardsticks.seeds] == [2]


@pytest.mark.parametrize("negatives", ["~", "{distribution: uniform, sample_num: 1}"])
def test_one_config_serves_sasrec_bpr_and_dlpr(ring, capsys, negatives):
    Path("shared.yaml").write_text(
        "load_col: {inter: [user_id, item_id, timestamp]}\n"
        "eval_args: {split: {LS: valid_and_test}, order: TO, group_by: user, mode: full}\n"
        f"train_neg_sample_args: {negatives}\nloss_type: CE\nMAX_ITEM_LIST_LENGTH: 4\nhidden_size: 8\n"
        "embedding_size: 8\ncode_length: 8\nepochs: 1\ntopk: [5]\nmetrics: [Hit]\neval_batch_size: 40960000\n"
    )
    flags = ["--dataset=ring", "--data_path", ring["data_path"], "--config_files=shared.yaml", "--yardsticks=False"]
    assert main(["compare", "--models=SASRec,BPR,DLPR", *flags]) == 0
    printed = capsys.readouterr()
    assert "Gain in Hit@5" in printed.out and ", for every run" in " ".join(printed.out.split())
    assert "[3/3] DLPR on ring" in printed.err and " left" in printed.err


def test_the_command_exits_with_1_if_a_run_failed(finished):
    file, _ = finished
    with pytest.raises(SystemExit, match="1"):
        main(["compare", str(file), "--models=Diverging", "--output=out"])
    assert "failed" in Path("out/report.html").read_text(encoding="utf-8")
