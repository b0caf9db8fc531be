import json
from pathlib import Path

import numpy as np
import pytest
from planted import SMALL, write_files, write_ring

import recbole_vq
from recbole_vq import (
    Config,
    DataError,
    RecboleVQError,
    SettingsError,
    VQRec,
    create_dataset,
    data_preparation,
    get_trainer,
)
from recbole_vq.cli import main
from recbole_vq.plugin.training.base import ProtocolTrainer
from recbole_vq.store.folder import read_folder

STOCK = ["BPR", "ItemKNN", "EASE", "LightGCN", "NeuMF", "MultiVAE", "Pop", "GRU4Rec", "SASRec", "BERT4Rec"]


@pytest.fixture(scope="module")
def busy_ring(tmp_path_factory):
    """Users walk part of a ring of 100 items, and most start near its beginning, so that popularity says something."""
    random = np.random.default_rng(0)
    starts = np.where(random.random(200) < 0.5, random.integers(4, size=200), random.integers(100, size=200))
    rows = [
        (user, (start + step) % 100, step)
        for user, start in enumerate(starts)
        for step in range(random.integers(6, 11))
    ]
    return write_files(
        tmp_path_factory.mktemp("data"), "d", inter=["user_id:token\titem_id:token\ttimestamp:float", *rows]
    )


@pytest.mark.parametrize("model", STOCK)
def test_recboles_models_run_by_name_and_beat_chance(busy_ring, model):
    """Chance gives an NDCG@10 of 0.05. The bar is out of reach for popularity, and for a model that does not learn."""
    settings = {
        **busy_ring,
        "train_batch_size": 128,
        "MAX_ITEM_LIST_LENGTH": 6,
        "exclude_seen": True,
        "yardsticks": False,
    }
    run = recbole_vq.train(model, **settings, epochs=8, learning_rate=0.01)
    assert run.test["ndcg@10"] > (0.1 if model == "Pop" else 0.3)
    if model not in ("ItemKNN", "EASE", "Pop"):
        assert recbole_vq.train(model, **settings, epochs=1, learning_rate=1e-30).test["ndcg@10"] < 0.15
    assert (run.output / "checkpoints" / f"{model}.pth").is_file()
    assert [path.name for path in Path().iterdir()] == ["runs"]


@pytest.mark.parametrize("model", ["FDSA", "S3Rec"])
def test_models_with_item_features_run_on_ml_100k(model):
    run = recbole_vq.train(model, epochs=1, user_inter_num_interval="[20,20]", MAX_ITEM_LIST_LENGTH=5)
    assert run.result["dataset"]["interactions"] == 20 * run.result["protocol"]["test_users"] == 640
    assert ("Stage pretrain" in (run.output / "log.txt").read_text()) == (model == "S3Rec")


def test_mostpop_is_a_true_count_and_masking_is_a_setting(tmp_path):
    histories = {"u": "aaabc", "v": "abda", "w": "bab", "x": "e"}
    rows = [(user, item, time) for user, items in histories.items() for time, item in enumerate(items)]
    files = write_files(tmp_path, "d", inter=["user_id:token\titem_id:token\ttimestamp:float", *rows])
    # Training counts: a 4, b 2, e 1, c 0, d 0. The targets are c, a and b, and there are fewer items than k.
    shown = recbole_vq.train("MostPop", **files, exclude_seen=False, metrics="MRR,GAUC")
    lists = {**files, "exclude_seen": False, "metrics": "MRR,ItemCoverage,AveragePopularity"}
    assert recbole_vq.train("MostPop", **lists, topk=2).test["averagepopularity@2"] == 3
    with pytest.raises(SettingsError, match="only 5 items"):
        recbole_vq.train("MostPop", **lists)
    assert shown.test["mrr@10"] == pytest.approx(((1 / 4 + 1 / 5) / 2 + 1 + 1 / 2) / 3, abs=1e-6)
    assert recbole_vq.train("MostPop", **files).test["mrr@10"] == pytest.approx((1 / 2 + 1 / 3) / 2 / 3, abs=1e-6)


def test_the_command_writes_a_result_and_settings_that_rerun_it(ring, capsys):
    flags = [f"--{key}={value}" for key, value in (ring | SMALL).items()]
    assert main(["--model", "VQRec", "--epochs", "2", "--output=a", *flags]) == 0
    result = json.loads(Path("a/result.json").read_text())
    assert f"recall@10 {result['test']['recall@10']:.4f}" in capsys.readouterr().out
    assert (result["model"], result["seed"], result["epochs"]) == ("VQRec", 2020, 2)
    assert (result["dataset"]["users"], result["dataset"]["items"]) == (150, 40)
    assert (result["protocol"]["candidates"], result["protocol"]["exclude_seen"]) == ("full", False)
    assert result["seconds"]["total"] > result["seconds"]["train"] > result["seconds"]["per_epoch"] > 0
    assert np.load("a/per_user.npz")["ndcg@10"].mean() == pytest.approx(result["test"]["ndcg@10"], abs=1e-6)
    assert recbole_vq.train(config_files="a/settings.yaml").test == result["test"]

    assert main(["--model=VQRec", "--output=a", *flags]) == 2
    assert "already holds a run" in capsys.readouterr().err
    assert main(["--model=VQRec", "--epohcs=1"]) == 2
    assert capsys.readouterr().err == "error: There is no setting 'epohcs'. Did you mean 'epochs'?\n"


@pytest.mark.parametrize("model", ["VQRec", "BPR", "LightGCN", "SASRec"])
@pytest.mark.parametrize("killed_in", [1, 3])
def test_a_killed_run_resumes_to_the_same_result(ring, monkeypatch, model, killed_in):
    settings = {**ring, **SMALL, "epochs": 4, "MAX_ITEM_LIST_LENGTH": 6}
    whole = recbole_vq.train(model, **settings)
    validate = ProtocolTrainer._valid_epoch

    def dying(trainer, *arguments, **options):
        if len(trainer.history) == killed_in:
            raise KeyboardInterrupt
        return validate(trainer, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ProtocolTrainer, "_valid_epoch", dying)
        recbole_vq.train(model, **settings, output="killed")
    resumed = recbole_vq.train(model, **settings, output="killed", resume=True)
    assert ("Resuming after epoch 2" in Path("killed/log.txt").read_text()) == (killed_in == 3)
    assert [entry["loss"] for entry in resumed.result["history"]] == [
        entry["loss"] for entry in whole.result["history"]
    ]
    assert (resumed.valid, resumed.test) == (whole.valid, whole.test)


def test_resuming_on_other_settings_or_data_is_refused(tmp_path):
    settings = {**write_ring(tmp_path), "epochs": 1, "output": "a"}
    first = recbole_vq.train("BPR", **settings)
    with pytest.raises(SettingsError, match="began with embedding_size=64"):
        recbole_vq.train("BPR", **settings, resume=True, embedding_size=8)
    write_ring(tmp_path, seed=1)
    with pytest.raises(DataError, match="data has changed"):
        recbole_vq.train("BPR", **settings, resume=True)
    assert recbole_vq.train("BPR", **settings, overwrite=True).result["dataset"] != first.result["dataset"]


def test_a_folder_of_other_things_is_not_cleared(ring):
    Path("mine/model").mkdir(parents=True)
    with pytest.raises(SettingsError, match="no run's folder"):
        recbole_vq.train("MostPop", **ring, output="mine", overwrite=True)
    assert Path("mine/model").is_dir()


def test_a_flat_metric_stops_and_a_diverging_loss_is_named(ring):
    assert recbole_vq.train("BPR", **ring, learning_rate=1e-30, stopping_step=2).result["epochs"] == 4
    with pytest.raises(RecboleVQError, match="learning_rate"):
        recbole_vq.train("VQRec", **ring, **SMALL, learning_rate=1e30, learner="sgd")


def test_refit_serves_all_interactions_and_reports_the_held_out_run(ring):
    plain, refitted = (recbole_vq.train("VQRecPlus", **ring, **SMALL, epochs=2, refit=refit) for refit in (False, True))
    counts = [read_folder(run.output / "model").arrays["items"]["training_counts"].sum() for run in (plain, refitted)]
    assert refitted.test == plain.test
    assert counts[0] + 2 * 150 == counts[1] == plain.result["dataset"]["interactions"]


def test_a_recbole_style_script_with_a_subclass(ring):
    class Mine(VQRec):
        def calculate_loss(self, interaction):
            return 2 * super().calculate_loss(interaction)

    settings = {**ring, **SMALL, "epochs": 15, "learning_rate": 0.01, "hidden_dropout_prob": 0.1}
    config = Config(model=Mine, dataset="ring", config_dict=settings)
    train, valid, test = data_preparation(config, create_dataset(config))
    trainer = get_trainer(config)(config, Mine(config, train.dataset))
    score, result = trainer.fit(train, valid)
    assert score == result["ndcg@10"] == trainer.evaluate(valid)["ndcg@10"]
    assert trainer.evaluate(test)["ndcg@10"] > 0.8
