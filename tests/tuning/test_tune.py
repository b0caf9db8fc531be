from pathlib import Path

import pandas as pd
import pytest

from recbole_vq import Config, SettingsError, train, tune
from recbole_vq.cli import main
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.training.base import ProtocolTrainer
from recbole_vq.settings.props import props_folder
from recbole_vq.studies.tuning.spaces import read_space


def space(text):
    Path("space.yaml").write_text(text)
    return "space.yaml"


def test_the_command_improves_on_the_defaults_and_its_file_reruns_the_best(ring, capsys, monkeypatch):
    stages, build = set(), RankingLoader.__init__
    with monkeypatch.context() as patch:
        patch.setattr(RankingLoader, "__init__", lambda *given, **named: stages.add(given[3]) or build(*given, **named))
        flags = [f"--{key}={value}" for key, value in ring.items()]
        flags.append(f"--space={space('learning_rate: {low: 1e-3, high: 0.1, log: True}')}")
        assert (
            main(["tune", "--model=BPR", "--trials=5", "--epochs=3", "--train_batch_size=128", "--output=t", *flags])
            == 0
        )
    assert stages == {Stage.VALID}
    scores = pd.read_csv("t/trials.csv")["ndcg@10"]
    assert len(scores) == 5 and f"{scores.max():.4f} after 5 trials" in capsys.readouterr().out
    assert train("BPR", **ring, epochs=3, train_batch_size=128).valid["ndcg@10"] == scores[0] < scores.max()
    assert train(config_files="t/best.yaml").valid["ndcg@10"] == scores.max()


@pytest.mark.parametrize("model", ["VQRecPlus", "DLPRPlus", "SASRec"])
def test_each_family_can_be_tuned_and_a_given_setting_is_fixed(ring, model):
    fixed = {"epochs": 1, "learning_rate": 0.02, "hidden_size": 16, "code_positions": 4, "MAX_ITEM_LIST_LENGTH": 4}
    tuning = tune(model, **ring, **fixed, trials=2)
    assert [*tuning.trials.outcome] == ["complete"] * 2 and "learning_rate" not in tuning.trials
    assert train(config_files=tuning.file).valid["ndcg@10"] == tuning.score


def test_a_leak_is_named_once_for_all_trials(caplog):
    assert len(tune("Trending", dataset="ml-100k", trials=2).trials) == 2
    assert caplog.text.count("leaks baskets") == 1


def test_an_interrupted_study_resumes_as_if_unbroken(ring, monkeypatch):
    settings = {**ring, "epochs": 1, "trials": 8}
    whole = tune("BPR", **settings, output="whole").trials.drop(columns="seconds")
    calls, validate = [], ProtocolTrainer._valid_epoch

    def dying(*arguments, **options):
        calls.append(1)
        if len(calls) in (1, 4, 10):
            raise KeyboardInterrupt
        return validate(*arguments, **options)

    monkeypatch.setattr(ProtocolTrainer, "_valid_epoch", dying)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            tune("BPR", **settings, output="t")
    assert tune("BPR", **settings, output="t").trials.drop(columns="seconds").equals(whole)
    assert len(calls) == 8 + 3

    with pytest.raises(SettingsError, match="other settings, data or search space"):
        tune("BPR", **ring, epochs=2, output="t")
    assert len(tune("BPR", **ring, epochs=2, trials=1, output="t", overwrite=True).trials) == 1


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_hopeless_trials_are_pruned(ring):
    rates = space("learning_rate: [0.001, 0.02, 0.03, 0.04, 0.05, 0.06, 1.0e-7, 2.0e-7, 3.0e-7, 4.0e-7]")
    trials = tune("BPR", **ring, epochs=4, stopping_step=2, train_batch_size=256, space=rates).trials
    assert sorted(set(trials.learning_rate)) == sorted(trials.learning_rate) and len(trials) == 10
    assert "pruned" in {*trials.outcome[trials.learning_rate < 1e-6]}
    assert trials.learning_rate[trials["ndcg@10"].idxmax()] > 0.01


@pytest.mark.parametrize(
    ("model", "text"), [("ItemKNN", "k: {low: 99, high: 101}"), ("BPR", "weight_decay: {low: 0, high: 0.2, step: 0.1}")]
)
def test_a_small_space_ends_when_it_is_used_up(ring, model, text):
    assert len(tune(model, **ring, epochs=1, space=space(text)).trials) == 3


def test_a_failed_trial_is_recorded_and_the_search_goes_on(ring):
    tuning = tune("BPR", **ring, epochs=3, space=space("learning_rate: [0.001, 1.0e+30, 0.01]"))
    assert sorted(outcome[:25] for outcome in tuning.trials.outcome) == [
        "complete",
        "complete",
        "failed: The training loss",
    ]


def test_minutes_bound_the_search_but_the_defaults_always_finish(ring):
    assert [*tune("BPR", **ring, epochs=2, minutes=1e-6).trials.outcome] == ["complete"]


@pytest.mark.parametrize("file", sorted((props_folder() / "spaces").glob("*.yaml")), ids=lambda file: file.stem)
def test_each_shipped_space_names_its_models_settings(file):
    assert read_space(Config(file.stem), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rat: [1]", "Did you mean 'learning_rate'"),
        ("exclude_seen: [True, False]", "changes what validation measures"),
        ("learning_rate: {low: 1, high: 0.1}", "must be a list of choices"),
        ("learning_rate: {min: 1}", "must be a list of choices"),
        ("learning_rate: 0.1", "must be a list of choices"),
        ("", "space.yaml is empty"),
    ],
)
def test_mistakes_in_a_space_are_named(ring, text, message):
    with pytest.raises(SettingsError, match=message):
        tune("BPR", **ring, space=space(text))


def test_a_model_without_a_space_is_told_how_to_write_one(ring):
    with pytest.raises(SettingsError, match="--space=FILE"):
        tune("MostPop", **ring)


def test_a_space_whose_settings_are_all_fixed_is_refused(ring):
    with pytest.raises(SettingsError, match="Nothing is left to search"):
        tune("BPR", **ring, space=space("embedding_size: [8, 16]"), embedding_size=8)
