import os
import sys
from pathlib import Path

import pytest

from recbole_vq import Config, SettingsError, VQRec
from recbole_vq.settings.props import props_folder


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("output", "2024-10", "2024-10"),
        ("output", "3/4", "3/4"),
        ("checkpoint_dir", "key.json", "key.json"),
        ("learning_rate", "1e-3", 0.001),
        ("metrics", "[Recall,NDCG]", ["Recall", "NDCG"]),
        ("metrics", "Recall,NDCG", ["Recall", "NDCG"]),
        ("topk", "20", [20]),
        ("user_inter_num_interval", "[5,inf)", "[5,inf)"),
        ("exclude_seen", "false", False),
        ("field_separator", "\\t", "\t"),
        ("clip_grad_norm", "None", None),
        ("dataset_save_path", "__import__('os').mkdir('ran')", "__import__('os').mkdir('ran')"),
        ("tau", "__import__('os').mkdir('ran')", "__import__('os').mkdir('ran')"),
    ],
)
def test_values_are_yaml_or_text(key, typed, value):
    assert Config("BPR", config_dict={key: typed})[key] == value
    assert not Path("ran").exists()


def test_python_tags_in_a_file_are_refused():
    Path("a.yaml").write_text("epochs: !!python/object/apply:os.mkdir [ran]")
    with pytest.raises(SettingsError, match="a.yaml is not plain YAML"):
        Config("BPR", config_file_list=["a.yaml"])
    assert not Path("ran").exists()


def test_nested_settings_merge_and_a_split_replaces():
    Path("a.yaml").write_text("eval_args: {order: TO}\nepochs: 7")
    config = Config("SASRec", config_file_list=["a.yaml"], config_dict={"eval_args": "{mode: uni100}"})
    assert config["epochs"] == 7
    assert config["eval_args"] == {
        "split": {"LS": "valid_and_test"},
        "group_by": "user",
        "order": "TO",
        "mode": {"valid": "uni100", "test": "uni100"},
    }
    assert Config("BPR", config_dict={"eval_args": {"split": {"RS": [8, 1, 1]}}})["eval_args"]["split"] == {
        "RS": [8, 1, 1]
    }


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("VQRec", {"hiden_size": 8}, "Did you mean 'hidden_size'"),
        ("vqrec", {}, "Did you mean 'VQRec'"),
        ("SasRec", {}, "Did you mean 'SASRec'"),
        ("VQRec", {"epochs": "ten"}, "epochs must be a whole number"),
        ("VQRec", {"epochs": "-1"}, "epochs must be at least 0"),
        ("SASRec", {"MAX_ITEM_LIST_LENGTH": "1001"}, "from 1 to 1,000, not 1001"),
        ("VQRec", {"quantiser": "RQ"}, "OPQ or PQ"),
        ("VQRec", {"resume": "maybe"}, "True or False"),
        ("BPR", {"metrics": "Recal"}, "Did you mean 'recall'"),
        ("BPR", {"valid_metric": "NDCG@7"}, "ndcg@10"),
        ("BPR", {"item_inter_num_interval": "5"}, "an interval"),
        ("BPR", {"eval_args": "{mode: sample}"}, "uniN"),
        ("BPR", {"gpu_id": "97"}, "no GPU 97"),
    ],
)
def test_mistakes_are_named(model, settings, message):
    with pytest.raises(SettingsError, match=message):
        Config(model, config_dict=settings)


def test_one_file_serves_every_family():
    Path("a.yaml").write_text("code_length: 32\nn_heads: 4\nembedding_size: 8\ntrain_neg_sample_args: {sample_num: 2}")
    configs = {name: Config(name, config_file_list=["a.yaml"]) for name in ("SASRec", "BPR", "DLPR")}
    assert configs["BPR"]["train_neg_sample_args"]["sample_num"] == 2
    assert configs["SASRec"]["train_neg_sample_args"]["distribution"] == "none"
    assert [config["exclude_seen"] for config in configs.values()] == [False, True, True]


def test_the_process_is_left_alone(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["script", "--epochs=1"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert Config("BPR")["epochs"] == 300
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "3"


def test_a_subclass_inherits_defaults_and_may_add_keys():
    class Mine(VQRec):
        pass

    config = Config(Mine, config_dict={"my_weight": 2})
    assert (config["hidden_size"], config["my_weight"]) == (Config("VQRec")["hidden_size"], 2)


@pytest.mark.parametrize("path", sorted((props_folder() / "paper").glob("*.yaml")), ids=lambda path: path.stem)
def test_paper_settings_load_by_their_short_name(path):
    assert Config(path.stem, config_file_list=[f"paper/{path.name}"]).settings != Config(path.stem).settings


def test_one_file_of_negatives_serves_every_model():
    none, uniform = ({"train_neg_sample_args": value} for value in (None, {"distribution": "uniform", "sample_num": 2}))
    assert Config("BPR", config_dict=none)["train_neg_sample_args"]["sample_num"] == 1
    assert Config("BPR", config_dict=uniform)["train_neg_sample_args"]["sample_num"] == 2
    for model in ("DLPR", "SASRec", "VQRec"):
        assert Config(model, config_dict=uniform)["train_neg_sample_args"]["distribution"] == "none"


def test_a_key_set_twice_in_a_file_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("epochs: 1\nseed: 2\nepochs: 3\n")
    with pytest.raises(SettingsError, match="(?s)epochs is set twice.*line 3"):
        Config("BPR", config_file_list=["a.yaml"])


def test_a_papers_name_never_hides_a_part_of_the_plus_model():
    parts = {"history_term": True, "code_dropout_prob": 0.3, "hidden_dropout_prob": 0.1}
    assert [Config("VQRecPlus", config_dict=parts)[key] for key in parts] == [True, 0.3, 0.1]
    assert [Config("VQRec", config_dict=parts)[key] for key in parts] == [None, None, 0.1]
