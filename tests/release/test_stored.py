"""Model folders and data sets that release 0.1.0 wrote go on working."""

import json
from pathlib import Path

import numpy as np
import pytest
from released import MODELS, RELEASE, assert_includes, assert_same_lists, recorded, stored

import recbole_vq


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def lists_of(name):
    """The recorded lists that the folder's arrays fix. A history's binary code is learned on request."""
    answers = recorded(f"answers/{name}")
    if name not in ("DLPR", "DLPRPlus", "ITQ"):
        return answers["lists"]
    return [entry for entry in answers["lists"] if "history" not in entry["call"]]


def exported_codes(model):
    model.export("export")
    ids = json.loads(Path("export/item_ids.json").read_text(encoding="utf-8"))
    return dict(zip(ids, np.load("export/item_codes.npy").tolist(), strict=True))


@pytest.mark.parametrize("name", MODELS)
def test_a_folder_gives_its_lists_and_metrics_and_reading_leaves_it_alone(name):
    folder, answers = stored("dataset", f"models/{name}"), recorded(f"answers/{name}")
    model = recbole_vq.load(folder)
    assert_includes(model.info(), answers["info"])
    assert_same_lists(model, lists_of(name))
    evaluation = recbole_vq.evaluate(folder, dataset="market" if name == "pretrained" else None)
    assert_includes(evaluation, answers["evaluation"])
    assert contents(folder) == contents(RELEASE / "models" / name)


@pytest.mark.parametrize("name", MODELS)
def test_a_change_and_its_undoing_lose_nothing(name):
    folder, answers = stored("dataset", f"models/{name}"), recorded(f"answers/{name}")
    call, best = answers["lists"][0]["call"], answers["lists"][0]["table"][0]["item_id"]
    recbole_vq.load(folder).remove_items([best])
    model = recbole_vq.load(folder)
    assert best not in set(model.recommend(**call)["item_id"])
    model.remove_items([best], undo=True)
    assert_includes(recbole_vq.load(folder).info(), answers["info"])
    assert_same_lists(recbole_vq.load(folder), lists_of(name))
    evaluation = recbole_vq.evaluate(folder, dataset="market" if name == "pretrained" else None)
    assert_includes(evaluation, answers["evaluation"])


def test_adding_and_retiring_items_gives_the_folder_that_the_release_made():
    folder, answers = stored("models/VQRecPlus"), recorded("answers/changed")
    model = recbole_vq.load(folder)
    model.add_items({"N1": "Milk frother", "N2": "Tent", "003": "Umbrella"}, vectors=np.eye(3, 16))
    model.remove_items(["005", "006", "N2"])
    assert_includes(recbole_vq.load(folder).info(), answers["info"])
    assert_same_lists(recbole_vq.load(folder), answers["lists"])


def test_text_gets_the_codes_that_the_release_gave_it():
    """One title is longer than sentence-transformers would read. The change before it may migrate the folder."""
    folder, added = stored("models/titles"), recorded("added_titles")
    recbole_vq.load(folder).remove_items(["003"])
    model = recbole_vq.load(folder)
    model.add_items(added["titles"])
    assert_includes(exported_codes(model), added["codes"])
    assert_same_lists(model, added["lists"])


@pytest.mark.parametrize("name", ["VQRec", "VQRecPlus", "gru", "titles"])
def test_a_run_that_starts_from_a_folder_starts_with_its_weights_and_encoder(name):
    folder = stored("dataset", f"models/{name}")
    vectors = {} if name == "titles" else {"item_vectors": "vectors.npy"}
    run = recbole_vq.train(dataset="shop", pretrained=str(folder), reuse_quantiser=True, epochs=0, **vectors)
    assert_includes(run.test, recorded(f"results/{name}")["test"])


def test_a_folder_that_names_a_retired_setting_is_trained_further():
    folder = stored("models/VQRecPlus")
    assert "order_noise" in (folder / "manifest.json").read_text(encoding="utf-8")
    before = recbole_vq.load(folder).recommend(users="u0")
    recbole_vq.train_further(folder, epochs=1)
    assert not recbole_vq.load(folder).recommend(users="u0").equals(before)


@pytest.mark.parametrize("name", ["pretrained", "two_layers", "changed"])
def test_fine_tuning_from_a_folder_learns(name):
    folder = stored("dataset", f"models/{name}")
    settings = {"item_vectors": "vectors.npy", "train_batch_size": 64, "learning_rate": 0.01, "hidden_dropout_prob": 0}
    run = recbole_vq.train(dataset="market", pretrained=str(folder), epochs=12, stopping_step=12, **settings)
    first, *_, last = run.result["history"]
    assert last["loss"] < 0.9 * first["loss"]
    assert recbole_vq.load(run.output / "model").info()["dataset"]["name"] == "market"
