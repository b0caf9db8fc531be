from pathlib import Path

import pytest

from recbole_vq import SettingsError
from recbole_vq.studies.comparison.plan import make_plan

FILE = """
seeds: 2
baseline: BPR, wide
settings: {epochs: 1, embedding_size: 1, learning_rate: 0.1, weight_decay: 0.1}
datasets:
  ml-100k:
  sampled: {dataset: ml-100k, eval_args: {mode: uni100}, epochs: 2, embedding_size: 2, learning_rate: 0.2}
models:
  SASRec: {seeds: [7], datasets: [ml-100k]}
  BPR, wide: {model: BPR, embedding_size: 3, learning_rate: 0.3, datasets: {sampled: {learning_rate: 0.4}}}
"""


def plan(text=FILE, **flags):
    Path("file.yaml").write_text(text)
    return make_plan("file.yaml", flags)


def test_a_file_names_runs_and_the_nearer_setting_wins():
    made = plan()
    assert [*map(str, made.entries)] == [
        "SASRec on ml-100k, seed 7",
        "BPR, wide on sampled, seed 2020",
        "BPR, wide on sampled, seed 2021",
    ]
    assert (made.baselines, made.output) == (["BPR, wide"], Path("runs/file"))
    config = made.entries[1].config
    assert [config[key] for key in ("weight_decay", "epochs", "embedding_size", "learning_rate")] == [0.1, 2, 3, 0.4]


def test_flags_pick_labels_and_win():
    [entry] = plan(models="BPR, wide", seeds="[5]", learning_rate="1e-2").entries
    assert [entry.config[key] for key in ("seed", "embedding_size", "learning_rate")] == [5, 3, 0.01]
    assert [entry.label for entry in plan(models="[EASE,SASRec]", dataset="ml-100k", seeds="1").entries] == [
        "EASE",
        "SASRec",
    ]


@pytest.mark.parametrize(("flags", "hidden"), [({}, True), ({"exclude_seen": "False"}, False)])
def test_both_families_get_one_masking_rule(flags, hidden):
    assert {entry.config["exclude_seen"] for entry in plan(**flags).entries} == {hidden}


def test_a_models_file_can_name_the_model():
    Path("best.yaml").write_text("model: EASE\ndataset: other\nreg_weight: 9.0\n")
    [entry] = plan("models: {Tuned: {config_files: best.yaml}}").entries
    assert [entry.config[key] for key in ("model", "dataset", "reg_weight")] == ["EASE", "ml-100k", 9]


def test_identical_runs_share_a_folder_and_a_setting_without_effect_is_named(caplog):
    entries = plan("models: {BPR: , Same: {model: BPR, n_heads: 4}, Other: {model: BPR, epochs: 4}}").entries
    assert entries[0].folder == entries[1].folder != entries[2].folder
    assert "BPR has no setting n_heads" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Name the models"),
        ("models: [BPR]\nepochs: 3", "goes under settings"),
        ("models: [SasRek]", "Did you mean 'SASRec'"),
        ("models: {BPR: {epohcs: 1}}", "BPR on ml-100k: .*Did you mean 'epochs'"),
        ("models: {BPR: 3}", "a mapping of settings"),
        ("models: [BPR, {EASE: {}}]", "a list of names, or a mapping"),
        ("models: [BPR]\nbaseline: BRP", "Did you mean 'BPR'"),
        ("models: {BPR: {datasets: [ml-1k]}}", "Did you mean 'ml-100k'"),
        ("models: [BPR]\nseeds: 0", "seeds must be a count"),
        ("models: [BPR]\njobs: 0", "jobs must be"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(SettingsError, match=message):
        plan(text)
