"""Residual codes, and codes from a file, from training to a folder that serves and to `recbole-vq codes`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.image import imread
from planted import SMALL, build

import recbole_vq
from recbole_vq import Config, DataError, SettingsError, inspect_codes, train
from recbole_vq.cli import main
from recbole_vq.jobs.runs.identity import run_key

QUICK = {**SMALL, "epochs": 4, "learning_rate": 0.01, "yardsticks": False}
LETTER = {f"i{item}": [f"<a_{item // 8}>", f"<b_{item % 8}>", "<c_255>"] for item in reversed(range(40))}


@pytest.fixture(scope="module")
def residual(ring, tmp_path_factory):
    options = QUICK | {"quantiser": "ResidualKMeans", "code_positions": 3}
    return train("VQRecPlus", **ring, **options, output=str(tmp_path_factory.mktemp("residual"))).output / "model"


@pytest.fixture
def bare(ring):
    """The ring with no text and no vectors, and with its codes beside it."""
    Path("data/ring").mkdir(parents=True)
    shutil.copy(Path(ring["data_path"], "ring/ring.inter"), "data/ring")
    Path("data/ring/index.json").write_text(json.dumps(LETTER))
    return {"dataset": "ring", "data_path": "data", "item_codes": "index.json"}


def following(folder, item):
    history = [f"i{item - 1}", f"i{item}"]
    return recbole_vq.load(folder).recommend(history=history, k=3)["item_id"].tolist()


def test_a_new_item_gets_its_residual_code_from_the_stored_codebooks(residual, capsys):
    shutil.copytree(residual, "model")
    assert "i8" in following("model", 7)
    vector = np.random.default_rng(5).standard_normal(16)
    recbole_vq.load("model").add_items(["new"], vectors=[vector])
    assert main(["codes", "model", "--output=out/codes.json"]) == 0
    assert "41 items, 3 positions" in capsys.readouterr().out

    books = np.load("out/codes.codebooks.npz")
    left = vector @ books["transform"] - books["offset"]
    expected = []
    for name, centroids in zip("abc", books["codebooks"], strict=True):
        nearest = np.linalg.norm(left - centroids, axis=1).argmin()
        left = left - centroids[nearest]
        expected.append(f"<{name}_{nearest}>")
    assert books["residual"] and json.loads(Path("out/codes.json").read_text())["new"] == expected
    assert imread("out/codes.png").std() > 0.1


def test_residual_item_vectors_start_with_the_similarities_of_the_quantised_text(ring):
    options = {"quantiser": "ResidualKMeans", "code_positions": 3, "table_initializer_range": 0.0}
    model = build("VQRecPlus", **ring, **SMALL | options)[2].model.eval()
    decoded = torch.nn.functional.normalize(torch.tensor(model.quantiser.decode(model.item_inputs[1:].numpy())))
    units = model.item_vectors()[1:]
    torch.testing.assert_close(units @ units.T, decoded @ decoded.T)


def test_a_pre_trained_model_hands_on_its_kind_of_positions(residual, ring):
    assert build("VQRecPlus", **ring, pretrained=str(residual))[2].model.quantiser.is_residual
    with pytest.raises(SettingsError, match="not those of quantiser=QuickOPQ"):
        build("VQRecPlus", **ring, pretrained=str(residual), quantiser="QuickOPQ")


@pytest.mark.parametrize("model", ["VQRec", "VQRank"])
def test_given_codes_train_serve_and_come_back_unchanged(bare, model):
    folder = train(model, **bare, **QUICK, output="run").output / "model"
    shutil.rmtree("data")
    assert "i4" in following(folder, 3)
    report = inspect_codes(folder, output="codes.json")
    assert json.loads(Path("codes.json").read_text()) == LETTER and not Path("codes.codebooks.npz").exists()
    assert report.positions["used"].tolist() == [5, 8, 1]
    assert report.lifts.loc["a", "behaviour"] > 2 > 1 > report.lifts.loc["b", "behaviour"]


def test_a_folder_keeps_its_given_codes_until_a_file_has_the_new_items(bare):
    folder = train("VQRecPlus", **bare, **QUICK | {"epochs": 1}, output="run").output / "model"
    shutil.rmtree("data")
    model = recbole_vq.load(folder)
    with pytest.raises(SettingsError, match="came from --item_codes"):
        model.add_items({"new": "A mug"})
    Path("later.csv").write_text("user_id,item_id,timestamp\nu1,new,20\nu2,new,20\n")
    model.update("later.csv", epochs=1)
    recbole_vq.fit(folder, quiet=True)
    inspect_codes(folder, output="codes.svg")
    assert inspect_codes(folder).counts[0].sum() == 40 and Path("codes.svg").is_file()

    Path("more.json").write_text(json.dumps(LETTER | {"new": LETTER["i3"]}))
    assert {*inspect_codes(folder, item_codes="more.json").collisions["item_id"]} == {"i3", "new"}
    recbole_vq.fit(folder, quiet=True, item_codes="more.json")
    assert {*inspect_codes(folder).collisions["item_id"]} == {"i3", "new"}


def test_an_array_of_codes_follows_the_item_file(ring):
    codes = np.random.default_rng(0).integers(256, size=(40, 5))
    np.save("codes.npy", codes)
    _, loaders, trainer = build("VQRecPlus", **ring, **SMALL, item_codes="codes.npy")
    rows = [int(item[1:]) for item in loaders[0].dataset.tokens("item_id")]
    np.testing.assert_array_equal(trainer.model.item_inputs[1:], codes[rows])
    report = inspect_codes("codes.npy", dataset="ring", data_path=ring["data_path"])
    assert [*report.lifts] == ["text", "behaviour"]
    assert "name the data set with --dataset" in inspect_codes("codes.npy", output="alone.png").text()


def test_other_codes_in_the_same_file_make_another_run(bare):
    before = run_key(Config("VQRec", config_dict=bare))
    Path("data/ring/index.json").write_text(json.dumps(LETTER | {"i0": LETTER["i1"]}))
    assert run_key(Config("VQRec", config_dict=bare)) != before


def test_mistakes_are_refused_with_their_cure(bare, residual):
    Path("few.json").write_text('{"0": [1]}')
    with pytest.raises(DataError, match=r"no code for 40 of the 40 items.*Its ids look like '0'"):
        build("VQRec", **bare | {"item_codes": "few.json"})
    with pytest.raises(SettingsError, match="item_codes and pretrained"):
        build("VQRecPlus", **bare, pretrained=str(residual))
    with pytest.raises(DataError, match="a code for none"):
        inspect_codes(residual, item_codes="few.json")
    with pytest.raises(SettingsError, match="write over what is being read"):
        inspect_codes("few.json", output="few.json")
    counting = train("MostPop", dataset="ring", data_path="data", yardsticks=False, output="run").output / "model"
    with pytest.raises(SettingsError, match="MostPop model have no codes"):
        inspect_codes(counting)
