"""What follows from the declarations: checks, warnings, digests, and what may change when."""

import logging
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from planted import SMALL

import recbole_vq
from recbole_vq import Config, SettingsError
from recbole_vq.jobs.runs.identity import changed_since, run_key, scoring_config, searchable
from recbole_vq.plugin.config.device import choose_device
from recbole_vq.plugin.training import checkpoint
from recbole_vq.settings.common import EVERY_MODEL
from recbole_vq.settings.declaring import Role


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.mark.parametrize("model", recbole_vq._MODELS)
def test_every_default_is_declared_and_every_declaration_has_one(model):
    config = Config(model)
    assert not config.profile.defaults.keys() - config.profile.declared.keys()
    assert all(field.is_required() for group in config.profile.groups for field in group.model_fields.values())
    assert not config.notes


@pytest.mark.parametrize(
    ("model", "key", "value"),
    [
        ("VQRec", "loss_type", "BPR"),
        ("VQRecPlus", "hidden_act", "relu"),
        ("UniSRec", "train_stage", "transductive_ft"),
        ("ZESRec", "history_term", True),
        ("VQRec", "transform", "mask_itemseq"),
        ("DLPR", "train_neg_sample_args", {"sample_num": 5}),
        ("DLPR", "MAX_ITEM_LIST_LENGTH", 7),
        ("ITQ", "learning_rate", 0.5),
        ("EASE", "learning_rate", 0.5),
        ("SASRec", "train_neg_sample_args", {"sample_num": 5}),
        ("SASRec", "code_length", 32),
        ("SASRec", "ranker", True),
        ("SASRec", "save_dataset", True),
        ("SASRec", "device", "cuda"),
    ],
)
def test_an_ignored_setting_gets_one_warning_and_a_repeat_gets_none(caplog, model, key, value):
    config = Config(model, config_dict={key: value})
    [warning] = warnings(caplog)
    assert model in warning and key in warning
    assert run_key(config) == run_key(Config(model))
    caplog.clear()
    Path("settings.yaml").write_text(yaml.safe_dump(config.settings))
    assert Config(config_file_list=["settings.yaml"]).settings == config.settings
    assert not warnings(caplog)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("SASRec", {"loss_type": "BPR", "hidden_act": "relu", "train_neg_sample_args": {"sample_num": 2}}),
        ("SASRec", {"transform": "crop_itemseq", "eta": 0.5, "tail_ratio": 0.2}),
        ("LightGCN", {"require_pow": True, "n_layers": 0}),
        ("VQRecPlus", {"history_term": False, "ranker": True, "minutes": 3}),
    ],
)
def test_a_setting_that_takes_effect_gets_no_warning(caplog, model, settings):
    config = Config(model, config_dict=settings)
    assert not warnings(caplog)
    assert run_key(config) != run_key(Config(model))


ODD = [None, "", "foo", -1, 0, 1.5, float("nan"), float("inf"), 10**30, True, [], [None], {}, {"a": None}, "\0", "{"]


def test_any_value_of_any_key_is_taken_or_refused_by_name():
    config = Config("VQRecPlus")
    for group in (*EVERY_MODEL, *config.profile.groups):
        for key in group.model_fields:
            for value in ODD:
                try:
                    group.check(config.settings | config.parse([{key: value}])[0])
                except SettingsError as error:
                    assert key in str(error)


@pytest.mark.parametrize(
    ("model", "flag", "message"),
    [
        ("BPR", {"clip_grad_norm": "1"}, "clip_grad_norm must be a mapping such as"),
        ("BPR", {"clip_grad_norm": "{norm: 1}"}, "clip_grad_norm must be a mapping such as"),
        ("BPR", {"data_path": "None"}, "data_path must be a folder"),
        ("BPR", {"field_separator": ""}, "field_separator must be one or more characters"),
        ("BPR", {"encoding": "rot13"}, "encoding must be the name of a text encoding"),
        ("BPR", {"learner": "sparse_adam"}, "dense gradients"),
        ("BPR", {"train_neg_sample_args": "{sample_num: 0}"}, "train_neg_sample_args must be"),
        ("BPR", {"eval_args": "{split: {}}"}, "split in eval_args must be"),
        ("BPR", {"embedding_size": "2.5"}, "embedding_size must be a whole number"),
        ("BPR", {"embedding_size": "1000000000000"}, "out of memory"),
        ("BPR", {"pretrained": [1]}, "pretrained must be a model folder"),
        ("BPR", {"normalize_field": "foo"}, r"Field \[foo\] does not exist"),
        ("SASRec", {"loss_type": "foo"}, "loss_type must be CE or BPR"),
        ("SASRec", {"n_heads": "3"}, "not a multiple of the number of attention heads.*Check n_heads=3"),
        ("SASRec", {"hidden_act": "foo"}, "Check hidden_act=foo"),
        ("VQRec", {"n_heads": "3"}, "hidden_size must be a multiple of n_heads"),
        ("VQRec", {"text_encoder": "None", "item_vectors": "None"}, "Name a text_encoder"),
        ("KSR", {}, "needs a knowledge graph"),
        ("KGAT", {}, "needs a knowledge graph"),
        ("DeepFM", {}, "only ranking models"),
    ],
)
def test_an_odd_setting_ends_in_a_message(ring, model, flag, message):
    with pytest.raises(recbole_vq.RecboleVQError, match=message):
        recbole_vq.train(model, **{**ring, "epochs": 1, **flag})


def test_numpy_values_and_recboles_spellings_are_taken():
    given = {"epochs": np.int64(3), "topk": np.array([5, 10]), "eval_args": {"split": {"RS": (np.float32(0.5), 1, 1)}}}
    config = Config("BPR", config_dict={**given, "user_inter_num_interval": "[0,Inf)", "gpu_id": -1})
    written = yaml.safe_load(yaml.safe_dump(config.settings))
    assert (written["epochs"], written["topk"], written["eval_args"]["split"]) == (3, [5, 10], {"RS": [0.5, 1, 1]})
    assert config["device"].type == "cpu"


def test_the_home_folder_is_expanded_in_every_path(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("a.yaml").write_text("epochs: 4")
    keys = ["output", "checkpoint_dir", "data_path", "item_vectors", "item_index", "text_encoder"]
    config = Config("VQRec", "shop", ["~/a.yaml"], dict.fromkeys(keys, "~/x"))
    assert {config.settings[key] for key in keys} == {str(tmp_path / "x")}
    assert config["epochs"] == 4
    assert Config("S3Rec", config_dict={"pre_model_path": Path("~/x")})["pre_model_path"] == str(tmp_path / "x")
    assert Config("BPR", "shop", config_dict={"data_path": "~"}).settings["data_path"] == str(tmp_path)


@pytest.mark.parametrize(
    ("gpu_id", "count", "available", "rank", "expected"),
    [
        ("0", 2, False, None, "cpu"),
        ("-1", 2, True, None, "cpu"),
        ("1", 2, True, None, "cuda:1"),
        ("1,0", 2, True, None, "cuda:1"),
        ("0", 2, True, "1", "cuda:1"),
        ("2,3", 4, True, "1", "cuda:3"),
        ("0", 0, False, "1", "cpu"),
        ("2", 4, True, "1", "fewer GPUs than there are processes"),
        ("1", 2, False, None, "no GPU 1"),
    ],
)
def test_the_device(monkeypatch, gpu_id, count, available, rank, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    if rank:
        monkeypatch.setenv("LOCAL_RANK", rank)
    if "GPU" in expected:
        with pytest.raises(SettingsError, match=expected):
            choose_device(gpu_id, True)
    else:
        assert str(choose_device(gpu_id, True)) == expected


def test_a_run_resumes_on_fewer_gpus(monkeypatch):
    state, restored = checkpoint.random_state() | {"cuda": [torch.zeros(1), torch.ones(1)]}, []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_rng_state_all", restored.extend)
    checkpoint.load_random_state(state)
    assert restored == [torch.zeros(1)]


def test_roles_decide_what_may_change():
    config = Config("VQRecPlus", "shop")
    roles = [config.role_of(key) for key in ("eval_args", "topk", "hidden_size", "gpu_id")]
    assert roles == [Role.DATA, Role.PROTOCOL, Role.MODEL, Role.RUN]
    assert {"hidden_size", "learning_rate"} <= searchable(config)
    assert not {"eval_args", "topk", "seed", "gpu_id", "code_length", "valid_users"} & searchable(config)

    earlier = {key: value for key, value in config.settings.items() if key != "BASKET_FIELD"} | {"code_length": 8}
    assert changed_since(config.derive(epochs=9, minutes=2, use_gpu=False), earlier) == []
    assert changed_since(config.derive(topk=5, n_layers=3, BASKET_FIELD="b"), earlier) == [
        "BASKET_FIELD",
        "n_layers",
        "topk",
    ]


def test_a_run_that_stored_what_it_ignored_still_resumes():
    earlier = Config("SASRec").settings | {"train_neg_sample_args": {"sample_num": 2}, "code_length": 8}
    assert changed_since(Config(config_dict=earlier), earlier) == []


def test_scoring_takes_a_new_protocol_but_no_new_model(caplog):
    stored = Config("VQRecPlus", "shop", config_dict={"n_layers": 2, "output": "old"}).settings
    config = scoring_config("VQRecPlus", stored, settings={"topk": "3", "history_term": "False", "n_layers": 2})
    assert (config["topk"], config["history_term"], config["n_layers"], config["output"]) == ([3], True, 2, None)
    [warning] = warnings(caplog)
    assert "history_term is ignored" in warning
    with pytest.raises(SettingsError, match="hidden_size is fixed"):
        scoring_config("VQRecPlus", stored, settings={"hidden_size": 8})


def test_a_pretrained_model_hands_on_recommend_seen(ring):
    run = recbole_vq.train("VQRec", **ring, **SMALL, quantiser="PQ", epochs=0, recommend_seen=True, yardsticks=False)
    settings = {"pretrained": run.output / "model"}
    assert Config(config_dict=settings)["recommend_seen"] is True
    assert Config(config_dict=settings | {"recommend_seen": False})["recommend_seen"] is False
