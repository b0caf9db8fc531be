"""A baseline in a comparison is RecBole's: its own pipeline, from the files to the metrics, gives the same numbers."""

import json
import sys

import numpy as np
import pytest
import recbole.config
import recbole.data
import recbole.utils
from planted import write_files

from recbole_vq import compare
from recbole_vq.plugin.config import model_class

SHARED = {
    "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
    "epochs": 4,
    "learning_rate": 0.01,
    "train_batch_size": 128,
    "metrics": ["Recall", "NDCG", "MRR", "Hit", "Precision", "MAP"],
    "topk": [5, 10],
    "valid_metric": "NDCG@10",
    "metric_decimal_place": 6,
    "eval_args": {"split": {"LS": "valid_and_test"}, "group_by": "user", "order": "TO", "mode": "full"},
}
SEQUENTIAL = {"MAX_ITEM_LIST_LENGTH": 6, "hidden_size": 16, "inner_size": 16, "train_neg_sample_args": None}


def with_recbole(model, settings, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["recbole"])
    # RecBole's fails on NumPy 2, and its checkpoints on torch 2.6.
    monkeypatch.setattr(recbole.config.Config, "compatibility_settings", lambda _: None)
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    # Its Config overwrites this, so it has to be restored.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    config = recbole.config.Config(model_class(model), config_dict=settings | {"gpu_id": "", "show_progress": False})
    train, valid, test = recbole.data.data_preparation(config, recbole.data.create_dataset(config))
    recbole.utils.init_seed(config["seed"], True)
    trainer = recbole.utils.get_trainer(config["MODEL_TYPE"], model)(config, model_class(model)(config, train.dataset))
    _, best = trainer.fit(train, valid)
    return dict(best), dict(trainer.evaluate(test))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ["BPR", "LightGCN", "EASE", "SASRec"])
def test_a_baseline_gets_recboles_own_numbers(tmp_path, monkeypatch, model):
    random = np.random.default_rng(0)
    # Each user keeps to a part of the catalogue, so there is something to learn, and no two scores tie.
    inter = [
        (f"u{user}", f"i{(user + item) % 50}", time)
        for user in range(200)
        for time, item in enumerate(random.choice(25, random.integers(6, 14), replace=False))
    ]
    files = write_files(tmp_path, "shop", inter=["user_id:token\titem_id:token\ttimestamp:float", *inter])
    settings = files | SHARED | (SEQUENTIAL if model == "SASRec" else {})
    # RecBole hides earlier items for general models only.
    comparison = compare(models=model, **settings, exclude_seen=model != "SASRec", use_gpu=False, yardsticks=False)
    ours = json.loads((comparison.output / comparison.table.folders[0] / "result.json").read_text())
    valid, test = with_recbole(model, settings, monkeypatch)
    assert ours["valid"] == pytest.approx(valid, abs=2e-6)
    assert ours["test"] == pytest.approx(test, abs=2e-6)
    assert comparison.table["ndcg@10"][0] == ours["test"]["ndcg@10"] > 0.1
