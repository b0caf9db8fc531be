"""Config files, scripts and checkpoints as RecBole's users have them."""

import inspect
import json
import logging
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import recbole.config
import recbole.utils
import torch
from planted import build, write_files, write_ring
from recbole.data.interaction import Interaction
from recbole.trainer import Trainer
from recbole.utils.case_study import full_sort_topk

import recbole_vq
from recbole_vq import Config, DataError, SettingsError
from recbole_vq.cli import main
from recbole_vq.jobs.runs.saved_run import evaluate_run, load_data_and_model, recommend_from_run
from recbole_vq.plugin.checks import recbole_folder
from recbole_vq.plugin.compat.models import (
    DERIVED_KEYS,
    SEQUENTIAL_WITH_A_GRAPH,
    import_recbole_model,
    recbole_model_names,
)
from recbole_vq.plugin.config.keys import known_keys
from recbole_vq.plugin.config.relevance import ignored_keys

SPLIT_FILES = {
    "data_path": "downstream/",
    "benchmark_filename": ["train", "valid", "test"],
    "alias_of_item_id": ["item_id_list"],
    "load_col": {"inter": ["user_id", "item_id_list", "item_id"]},
    "metrics": ["HIT", "NDCG"],
}
OF_VQREC = {
    "code_dim": 8, "code_cap": 256, "sinkhorn_iter": 4, "reassign_steps": 2, "fake_idx_ratio": 0.5,
    "index_path": "indexes", "index_pretrain_dataset": None, "index_suffix": "strict.index",
    "plm_suffix": "feat1CLS", "plm_size": 768, "train_stage": "inductive_ft", "loss_type": "CE", "neg_sampling": None,
}  # fmt: skip
OF_UNISREC = {
    "plm_suffix": "feat1CLS", "plm_suffix_aug": "feat2CLS", "plm_size": 768, "adaptor_layers": [768, 16],
    "item_drop_ratio": 0.1, "item_drop_coefficient": 0.8, "lambda": 0.01, "train_stage": "transductive_ft",
    "hidden_act": "gelu",
}  # fmt: skip


def notes_on(config, key):
    return [note for note in config.notes if re.match(rf"{key}=|\w+ ignores the setting {key}\b", note)]


def test_the_vqrec_authors_keys_are_translated_with_a_note_each():
    config = Config("VQRec", "Arts", [OF_VQREC, SPLIT_FILES])
    keys = ["code_positions", "sinkhorn_rounds", "alignment_epochs", "synthetic_share", "item_vectors", "item_index"]
    files = ["{dataset}.feat1CLS", "indexes/{dataset}/{dataset}.strict.index"]
    assert [config[key] for key in keys] == [8, 4, 2, 0.5, *files]
    assert [len(notes_on(config, key)) for key in OF_VQREC] == [1] * len(OF_VQREC)
    assert Config("VQRec", "Arts", [OF_VQREC], {"code_positions": 16})["code_positions"] == 16
    assert Config("VQRec", "Arts", ["paper/VQRec.yaml", OF_VQREC])["code_positions"] == 8

    first_stage = {"train_stage": "pretrain", "pretrain_epochs": 7, "filter_id_suffix": "ids", "save_step": 5}
    config = Config("VQRec", "Arts", [OF_VQREC, first_stage])
    assert (config["epochs"], config["item_index"]) == (7, None)


def test_runs_on_the_authors_files_and_keys():
    header = "user_id:token\titem_id_list:token_seq\titem_id:token"
    for part, ends in {"train": [1, 2, 3], "valid": [4], "test": [5]}.items():
        lists = [(user, [(user + step) % 30 for step in range(end + 1)]) for user in range(30) for end in ends]
        rows = [(user, " ".join(map(str, items[:-1])), items[-1]) for user, items in lists]
        write_files(Path("downstream"), "Arts", **{f"{part}_inter": [header, *rows]})
    np.random.default_rng(0).normal(size=(30, 768)).astype(np.float32).tofile("downstream/Arts/Arts.feat1CLS")
    settings = {"epochs": 1, "hidden_size": 16, "unisrec_transform": None}
    run = recbole_vq.train("UniSRec", dataset="Arts", config_file_list=[OF_UNISREC, SPLIT_FILES], config_dict=settings)
    assert (run.result["protocol"]["test_users"], [*run.test]) == (30, ["hit@10", "ndcg@10"])
    first_stage = {"benchmark_filename": ["train"], "train_stage": "pretrain", "pretrain_epochs": 2}
    files = [OF_VQREC, SPLIT_FILES, first_stage]
    source = recbole_vq.pretrain("VQRec", datasets=["Arts"], config_files=files, hidden_size=16, quantiser="PQ")
    assert source.result["epochs"] == 2
    for model in ("UniSRec", "FDSA", "S3Rec"):
        config = Config(model, "Arts", [OF_UNISREC, {"adapter_layers": [768, 16]}])
        assert all(len(notes_on(config, key)) == 1 for key in ("plm_suffix", "adapter_layers", "lambda"))


def test_keys_of_older_recbole_releases():
    config = Config("BPR", config_dict={"neg_sampling": "{popularity: 3, dynamic: 5}"})
    expected = {"distribution": "popularity", "sample_num": 3, "alpha": 1.0, "dynamic": True, "candidate_num": 5}
    assert config["train_neg_sample_args"] == expected
    old = {
        "eval_setting": "TO_RS,uni50",
        "split_ratio": [7, 1, 2],
        "training_neg_sample_num": 2,
        "min_user_inter_num": 5,
    }
    config = Config("BPR", config_dict=old)
    mode = {"valid": "uni50", "test": "uni50"}
    assert config["eval_args"] == {"split": {"RS": [7, 1, 2]}, "order": "TO", "group_by": "user", "mode": mode}
    assert (config["train_neg_sample_args"]["sample_num"], config["user_inter_num_interval"]) == (2, "[5,inf)")
    config = Config("BPR", config_dict=old | {"eval_setting": "TO_LS,full"})
    assert config["eval_args"]["split"] == {"LS": "valid_and_test"}


def test_a_general_model_says_when_its_split_is_not_recboles(caplog):
    caplog.set_level(logging.INFO)
    Config("SASRec"), Config("DLPR"), Config("BPR", config_dict={"eval_args": {"split": {"RS": [8, 1, 1]}}})
    config = Config("BPR", config_dict={"recbole_defaults": True})
    assert not caplog.messages
    assert (config["eval_args"]["split"], config["eval_args"]["order"]) == ({"RS": [0.8, 0.1, 0.1]}, "RO")
    assert (config["valid_metric"], config["metric_decimal_place"]) == ("mrr@10", 4)
    Config("BPR")
    assert "--recbole_defaults=True" in caplog.text


@pytest.mark.parametrize("model", recbole_vq._MODELS)
def test_our_models_refuse_recboles_own_config(model, monkeypatch):
    # RecBole's constructor fails on NumPy 2, reads the command line and hides GPUs.
    monkeypatch.setattr(recbole.config.Config, "__init__", lambda self: None)
    with pytest.raises(SettingsError, match=f"{model} cannot be built from RecBole's own Config. Use recbole_vq.train"):
        getattr(recbole_vq, model)(recbole.config.Config(), None)


def test_recboles_own_classes_are_left_as_they_are():
    for method in (recbole.config.Config._get_model_and_dataset, Trainer.fit):
        assert Path(method.__code__.co_filename).is_relative_to(recbole_folder())


def test_every_model_of_recboles_is_found():
    folders = [recbole_folder() / "model" / family for family in ("general_recommender", "sequential_recommender")]
    modules = {path.stem for folder in folders for path in folder.glob("[a-z]*.py")}
    assert {import_recbole_model(name).__name__.lower() for name in recbole_model_names()} == modules


@pytest.mark.parametrize("model", sorted({*recbole_model_names()} - {*SEQUENTIAL_WITH_A_GRAPH}))
def test_no_setting_that_one_of_recboles_models_reads_is_ignored(model):
    config = Config(model)
    trainer = recbole.utils.get_trainer(config["MODEL_TYPE"], model)
    classes = [kind for kind in config.model_class.__mro__ if kind.__module__.startswith("recbole.")]
    classes += [kind for kind in trainer.__mro__ if issubclass(kind, Trainer) and kind is not Trainer]
    read = {key for kind in classes for key in re.findall(r"config\[\s*.(\w+).\s*\]", inspect.getsource(kind))}
    # A transform writes these into the config, over any that were given.
    of_transforms = {"MASK_ITEM_SEQ", "MASK_INDEX", "POS_ITEMS", "NEG_ITEMS", "INVERSE_ITEM_SEQ"}
    settings = read - {*DERIVED_KEYS} - of_transforms
    assert "USER_ID_FIELD" in settings and settings <= known_keys()
    assert not ignored_keys(config.model_class, config.final_config_dict, settings)


@pytest.mark.parametrize("model", ["MostPop", "BPR", "ITQ", "SASRec", "ZESRec"])
def test_full_sort_topk_lists_what_evaluation_ranks(ring, model):
    _, (_, _, test), trainer = build(model, **ring, hidden_size=16)
    trainer.model.eval()
    trainer.tot_item_num = test.dataset.item_num
    with torch.no_grad():
        interaction, scores, *_ = trainer._full_sort_batch_eval(next(iter(test)))
    rows = [5, 2]
    best, items = full_sort_topk(interaction["user_id"][rows].numpy(), trainer.model, test, k=40, device="cpu")
    assert torch.allclose(best.float(), scores[rows].topk(40).values.float(), atol=1e-5)
    assert torch.allclose(
        best.float(), scores[rows].gather(1, items).float().where(best > -torch.inf, best.float()), atol=1e-5
    )


@pytest.fixture(scope="module")
def runs(ring, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    data = [f"--data_path={ring['data_path']}", "--epochs=8", "--learning_rate=0.02", "--train_batch_size=256"]
    assert main(["-m", "BPR", f"-d={ring['dataset']}", *data, f"--output={folder / 'BPR'}"]) == 0
    small = ["--hidden_size=16", "--MAX_ITEM_LIST_LENGTH=3", "--embedding_size=16"]
    assert main(["-m", "GRU4Rec", "-d", ring["dataset"], *data, *small, f"--output={folder / 'GRU4Rec'}"]) == 0
    return folder


@pytest.mark.parametrize("model", ["BPR", "GRU4Rec"])
def test_a_finished_baseline_is_evaluated_again_and_left_untouched(runs, model, caplog):
    folder = runs / model
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    stored, again = json.loads((folder / "result.json").read_text()), recbole_vq.evaluate(folder)
    assert [again[key] for key in ("valid", "test")] == [stored[key] for key in ("valid", "test")]
    assert evaluate_run(folder, topk="1,10")["test"]["ndcg@10"] == stored["test"]["ndcg@10"]
    assert "another split" not in caplog.text
    evaluate_run(folder, eval_args={"split": {"RS": [5, 1, 4]}})
    assert "another split" in caplog.text
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before
    with pytest.raises(DataError, match="now other data"):
        evaluate_run(folder, data_path=write_ring(Path("other"), seed=1)["data_path"])


def test_a_baselines_lists_are_its_best_unseen_items(runs):
    _, model, dataset, *_ = load_data_and_model(runs / "BPR" / "checkpoints" / "BPR.pth")
    lists = recommend_from_run(runs / "BPR", users=["u7", "u2"], k=4)
    assert lists["user_id"].tolist() == ["u7"] * 4 + ["u2"] * 4
    user = dataset.token2id("user_id", "u7")
    scores = model.full_sort_predict(Interaction({"user_id": torch.tensor([user])})).detach()
    scores[[0, *dataset.split.items[dataset.split.users == user]]] = -torch.inf
    assert lists["item_id"][:4].tolist() == dataset.id2token("item_id", scores.topk(4).indices.numpy()).tolist()
    with pytest.raises(SettingsError, match="only the users that it was trained on"):
        recommend_from_run(runs / "BPR", history=["i1"])


def test_a_sequential_baseline_continues_the_whole_history(runs, capsys):
    assert main(["recommend", str(runs / "GRU4Rec"), "--history=i8,i9", "--k=1"]) == 0
    assert ",i10," in capsys.readouterr().out
    assert recommend_from_run(runs / "GRU4Rec", history=["i3", "i4", "i5"], k=1)["item_id"].tolist() == ["i6"]
    dataset = load_data_and_model(runs / "GRU4Rec")[2]
    lasts = dict(zip(dataset.split.users.tolist(), dataset.split.items.tolist(), strict=True))
    following = [f"i{(int(dataset.id2token('item_id', item)[1:]) + 1) % 40}" for item in lasts.values()]
    assert np.mean(recommend_from_run(runs / "GRU4Rec", k=1)["item_id"] == following) > 0.9


def test_a_checkpoint_with_other_weights_is_refused_with_the_cure(ring, runs):
    _, _, trainer = build("BPR", **ring)
    with pytest.raises(DataError, match="other weights.*user_embedding.*Train again"):
        trainer.load_best(runs / "GRU4Rec" / "checkpoints" / "GRU4Rec.pth")


def test_dien_gets_another_item_beside_each_of_a_history(ring):
    _, (train, valid, _), trainer = build("DIEN", **ring, epochs=1, MAX_ITEM_LIST_LENGTH=4, mlp_hidden_size=[8])
    batch = next(iter(train))
    real = batch["item_id_list"] > 0
    assert ((batch["neg_item_id_list"] > 0) == real).all()
    assert (batch["neg_item_id_list"] != batch["item_id_list"])[real].all()
    assert 0 < trainer.fit(train, valid)[0] <= 1


def test_naming_a_sequential_model_leaves_torchs_slow_checks_off():
    script = "import recbole_vq, torch; recbole_vq.Config('SASRec'); assert not torch.is_anomaly_enabled()"
    subprocess.run([sys.executable, "-c", script], check=True)
