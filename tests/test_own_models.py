"""A user's class, by name or as it is."""

import re
import sys
from pathlib import Path

import pytest
import torch
from planted import SMALL, build
from recbole.trainer import Trainer

import recbole_vq
from recbole_vq import Config, SettingsError
from recbole_vq.cli import main
from recbole_vq.jobs.runs.identity import config_for, run_key, scoring_config
from recbole_vq.jobs.runs.saved_run import evaluate_run
from recbole_vq.plugin.config import model_class
from recbole_vq.plugin.settings_files import read_settings

PAGE = (Path(__file__).parents[1] / "docs" / "own-models.md").read_text(encoding="utf-8")


@pytest.fixture
def module(monkeypatch):
    """The documented module, in the working directory of a process that does not search it."""
    Path("my_models.py").write_text(re.search(r"```python\n(# my_models.py.*?)```", PAGE, re.DOTALL)[1])
    monkeypatch.setattr(sys, "path", [place for place in sys.path if place])
    yield
    sys.modules.pop("my_models", None)


def test_the_documented_model_learns_repeats_and_opens_only_by_name(ring, module, caplog):
    flags = [f"--data_path={ring['data_path']}", "--dataset=ring", "--epochs=4", "--train_batch_size=64"]
    assert main(["--model=my_models:Pooled", *flags, "--pool_dropout=0.1", "--learning_rate=0.01", "--output=a"]) == 0
    written = read_settings("a/settings.yaml")
    assert [written[key] for key in ("model", "pool_dropout", "hidden_size")] == ["my_models:Pooled", 0.1, 64]
    assert not Path("a/model").exists()

    del sys.modules["my_models"]
    with pytest.raises(SettingsError, match="pass --model=my_models:Pooled"):
        evaluate_run("a")
    assert "my_models" not in sys.modules
    scores = evaluate_run("a", model="my_models:Pooled")["test"]
    assert scores["mrr@10"] > 0.9
    assert recbole_vq.train(config_files="a/settings.yaml").test == scores
    assert "ignores" not in caplog.text
    with pytest.raises(SettingsError, match="pool_dropout must be at least 0 and below 1, not 1"):
        Config("my_models:Pooled", config_dict={"pool_dropout": "1"})


def test_a_packed_batch_is_as_documented_and_equals_recboles_rows(ring, module):
    _, (train, _, _), trainer = build("my_models:Pooled", **ring, train_batch_size=10_000)
    batch, split, model = next(iter(train)), train.dataset.split, trainer.model.eval()
    items, positions = batch["packed_items"].flatten(), batch["packed_positions"].flatten()
    histories = [items[slot - positions[slot] : slot + 1] for slot in batch["packed_readout"]]
    for history, user, target in zip(histories, batch["user_id"].tolist(), batch["item_id"].tolist(), strict=True):
        assert split.items[split.users == user][: len(history) + 1].tolist() == [*history.tolist(), target]
    rows = {
        "item_id_list": torch.nn.utils.rnn.pad_sequence(histories, batch_first=True),
        "item_length": torch.tensor([*map(len, histories)]),
    }
    assert torch.allclose(model.queries(batch), model.queries(rows), atol=1e-4)
    assert torch.allclose(model.queries(rows) @ model.item_vectors().T, model.full_sort_predict(rows), atol=1e-4)


def test_a_stored_name_imports_nothing(module):
    stored = Config("ITQ", "shop").settings | {"model": "my_models:Pooled"}
    assert scoring_config("ITQ", stored)["model"] == "ITQ"
    assert scoring_config("my_models:Pooled", stored)["code_length"] == 64
    assert "my_models" not in sys.modules


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere:Mine", "No module named 'nowhere'"),
        ("my_models.py:Pooled", "package.module:Class"),
        ("my_models:Absent", "is no class"),
        ("my_models:LagPooling", "is no model class"),
        ("__main__:Mine", "defined in the script"),
    ],
)
def test_a_wrong_reference_is_explained(module, name, message):
    with pytest.raises(SettingsError, match=message):
        Config(name)


@pytest.mark.parametrize(
    ("parent", "settings"),
    [
        ("BPR", {}),
        ("SASRec", {"MAX_ITEM_LIST_LENGTH": 4, "n_layers": 1}),
        ("RecVAE", {"hidden_dimension": 16, "latent_dimension": 8}),
        ("RaCT", {"metrics_k": 5, "mlp_hidden_size": [16], "latent_dimension": 8}),
    ],
)
def test_an_empty_subclass_equals_its_parent(ring, parent, settings):
    """RecVAE has a trainer and a loader of its own, and RaCT has stages."""
    mine = type("Mine", (model_class(parent),), {"__module__": __name__})
    results = [recbole_vq.train(kind, **ring, **settings, epochs=1, yardsticks=False).test for kind in (mine, parent)]
    assert results[0] == results[1]


def test_a_text_model_trains_on_recboles_rows_with_two_losses(ring):
    class Mine(recbole_vq.VQRecPlus):
        packed_training = False

        def calculate_loss(self, batch):
            assert "item_id_list" in batch
            return super().calculate_loss(batch), 1e-3 * self.network.items.table.square().mean()

    run = recbole_vq.train(Mine, **ring, **SMALL, quantiser="PQ", epochs=5, learning_rate=0.01, yardsticks=False)
    assert run.test["mrr@10"] > 0.8


def test_the_base_class_alone_is_a_servable_model_on_ids(ring):
    class Mine(recbole_vq.PackedRecommender):
        default_settings = {"hidden_size": 16, "learning_rate": 0.02, "train_batch_size": 128}

    run = recbole_vq.train(Mine, dataset="ring", data_path=ring["data_path"], epochs=4, yardsticks=False)
    assert recbole_vq.evaluate(run.output / "model")["test"] == pytest.approx(run.test, abs=1e-4)
    assert recbole_vq.load(run.output / "model").recommend(history=["i3", "i4"], k=1)["item_id"].tolist() == ["i5"]


def test_a_model_names_its_trainer(ring):
    class Counting(Trainer):
        passes = 0

        def _train_epoch(self, *arguments, **options):
            self.passes += 1
            return super()._train_epoch(*arguments, **options)

    class Mine(model_class("BPR")):
        trainer_class = Counting

    _, (train, valid, _), trainer = build(Mine, **ring, epochs=2)
    trainer.fit(train, valid)
    assert trainer.passes == len(trainer.history) == 2


@pytest.mark.parametrize("parent", ["SASRec", "BPR", "VQRec", "DLPR", "MostPop"])
def test_a_class_receives_every_key_and_is_warned_only_of_a_near_miss(parent):
    mine = type("Mine", (model_class(parent),), {"__module__": __name__})
    given = {"my_weight": 1, "code_dim": 4, "n_heads": 4, "history_term": True, "code_cap": 9, "epohcs": 5}
    config = Config(mine, config_dict=given)
    warnings = [message for message in config.notes if "is read as" not in message]
    assert warnings == ["Mine does not declare the setting epohcs. Did you mean 'epochs'?"]
    for again in (config, Config(mine, config_dict=config.settings), config_for(mine, "ml-100k", given)):
        assert {key: again[key] for key in given} == given
    assert scoring_config(mine, config.settings, settings={"my_weight": 2})["my_weight"] == 1


def test_editing_the_file_of_a_class_or_of_its_helper_makes_another_run(monkeypatch, tmp_path):
    source = "from recbole_vq import MostPop\nfrom own_helper import sign\nclass Mine(MostPop): pass\n"
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def key_of(folder, model=source, helper="def sign(): return 1", unrelated=""):
        Path(folder).mkdir()
        for name, text in {"own_edited": model, "own_helper": helper, "own_unrelated": unrelated}.items():
            Path(folder, f"{name}.py").write_text(text)
        monkeypatch.syspath_prepend(tmp_path / folder)
        key = run_key(Config("own_edited:Mine"))
        del sys.modules["own_edited"], sys.modules["own_helper"]
        return key

    first = key_of("first")
    assert key_of("moved", unrelated="DEPTH = 2") == first
    assert key_of("edited", model=source.replace("pass", "\n    def forward(self): pass")) != first
    assert key_of("helped", helper="def sign(): return -1") != first


def test_a_class_without_a_file_keeps_its_runs_only_while_nothing_is_defined_again():
    notebook = {"__name__": "__main__", "BPR": model_class("BPR")}

    def key_after(cell):
        exec(cell, notebook)
        return run_key(Config(notebook["Mine"]))

    definition = "class Mine(BPR):\n    def calculate_loss(self, batch):\n        return factor() * batch"
    first = key_after(f"def factor(): return 2\n{definition}")
    assert key_after("unrelated = 1") == first
    assert len({first, key_after("def factor(): return 3"), key_after("Mine.depth = 2"), key_after(definition)}) == 4
