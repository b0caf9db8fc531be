"""Programs written against release 0.1.0: between them they use each of its names, flags and result keys."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import assert_includes, assert_same_lists, leaves, recorded, stored

import recbole_vq
from recbole_vq.cli import main

SURFACE = recorded("surface")
RETIRED = {"order_noise"}
TINY = "{hidden_size: 8, inner_size: 8, code_positions: 4, item_vectors: vectors.npy, epochs: 2}"
ON_SHOP = "--data_path=dataset --config_files=tiny.yaml"


@pytest.fixture(autouse=True)
def _files(_own_folder):
    stored("dataset")
    Path("tiny.yaml").write_text(TINY)


@pytest.fixture
def run(capsys):
    """Runs a command line, and returns what it printed. `assert_covers` holds that no flag was left untried."""
    used = set()

    def run(line):
        words = line.split()
        used.update((words[0], word.partition("=")[0]) for word in words)
        capsys.readouterr()
        assert main(words) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    def assert_covers(*commands):
        assert not {(command, flag) for command in commands for flag in SURFACE["flags"][command]} - used

    run.assert_covers = assert_covers
    return run


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"item_id": str, "similar_to": str})


def assert_has_keys(result, expected):
    def kinds(value):
        found = leaves(value).items()
        return {
            (*(key for key in path.split(".") if not key.isdecimal()), isinstance(leaf, str)) for path, leaf in found
        }

    assert not kinds(expected) - kinds(result)


def test_names_and_errors():
    assert not set(SURFACE["names"]) - set(recbole_vq.__all__)
    for error, call in {
        recbole_vq.DataError: lambda: recbole_vq.train("MostPop", dataset="absent"),
        recbole_vq.SettingsError: lambda: recbole_vq.train("MostPop", dataset="shop", epohcs=1),
        recbole_vq.ModelFolderError: lambda: recbole_vq.load("absent"),
    }.items():
        assert issubclass(error, recbole_vq.RecboleVQError)
        with pytest.raises(error):
            call()
    assert main(["info", "absent"]) == 2


@pytest.mark.parametrize("name", SURFACE["settings"])
def test_each_class_keeps_its_settings_and_trains_in_a_recbole_script(name):
    kind = getattr(recbole_vq, name)
    config = recbole_vq.Config(model=kind, dataset="shop", config_file_list=["tiny.yaml"], config_dict={"topk": [5]})
    assert set(SURFACE["settings"][name]) - set(config.final_config_dict) <= RETIRED
    train, valid, test = recbole_vq.data_preparation(config=config, dataset=recbole_vq.create_dataset(config=config))
    trainer = recbole_vq.get_trainer(config=config)(config, kind(config=config, dataset=train.dataset))
    score, result = trainer.fit(train, valid)
    assert score == result["ndcg@5"] == trainer.evaluate(valid)["ndcg@5"]
    assert 0 < trainer.evaluate(test)["recall@5"] <= 1


def test_train_pretrain_and_evaluate(run):
    source = recbole_vq.pretrain(model="VQRec", datasets=["shop", "market"], config_files=["tiny.yaml"], output="a")
    assert_has_keys(source.result, recorded("results/pretrained"))
    assert "valid market" in run(f"pretrain --model=VQRec --datasets=shop,market {ON_SHOP} --output=b")
    assert read_json("b/result.json")["test"] == source.test

    options = {"pretrained": "a/model", "refit": True, "exclude_seen": True}
    tuned = recbole_vq.train(model=recbole_vq.VQRec, dataset="shop", config_files="tiny.yaml", output="c", **options)
    assert tuned.result == read_json(tuned.output / "result.json")
    assert (tuned.valid, tuned.test) == (tuned.result["valid"], tuned.result["test"])
    assert_has_keys(tuned.result, recorded("results/VQRec"))
    assert {"user_id", *tuned.test} <= set(np.load("c/per_user.npz"))
    flags = "--pretrained=a/model --refit --exclude_seen True --resume=True"
    printed = run(f"train --model=VQRec --dataset=shop {ON_SHOP} --output=d {flags}")
    assert f"ndcg@10 {tuned.test['ndcg@10']:.4f}" in printed
    assert_has_keys(recbole_vq.train("DLPR", dataset="shop", epochs=2).result, recorded("results/DLPR"))

    Path("five.yaml").write_text("topk: [5]")
    scores = recbole_vq.evaluate(folder="a/model", dataset="shop", config_files="five.yaml", exclude_seen=True)
    flags = "--dataset=shop --data_path=dataset --config_files=five.yaml --exclude_seen=True"
    assert f"ndcg@5 {scores['test']['ndcg@5']:.4f}" in run(f"evaluate a/model {flags} --output=scores.json")
    assert_includes(read_json("scores.json"), {key: scores[key] for key in recorded("answers/VQRec")["evaluation"]})
    run.assert_covers("train", "pretrain", "evaluate")


def test_prepare(run):
    rows = ["who;what;when;paid", "a;x;03/01/24;1,5", "a;y;02/02/24;2,5", "a;y;04/02/24;2,5", "a;z;05/02/24;0,5"]
    rows += ["b;y;01/03/24;3,0", "b;x;02/03/24;4,0", "b;z;03/03/24;99,0", "c;x;03/03/24;2,0"]
    Path("log.csv").write_text("\n".join(rows), encoding="cp1252")
    Path("items.csv").write_text("ref;name\nx;Café cup\ny;Tea pot\nz;Spoon\n", encoding="cp1252")
    line = (
        "prepare log.csv --user=who --item=what --time=when --items=items.csv --items_id=ref --text=name "
        "--at_least=paid:1 --at_most=paid:50 --duplicates=first --k_core=2 --encoding=cp1252 --separator=; --decimal=,"
    )
    for name, times in {"ordered": "--date_order=dmy", "formatted": "--time_format=%d/%m/%y"}.items():
        assert "rows kept" in run(f"{line} {times} --output=dataset/{name}")
        events = pd.read_csv(f"dataset/{name}/{name}.inter", sep="\t")
        dates = pd.to_datetime(events["timestamp:float"], unit="s").dt.strftime("%m-%d")
        kept = events["user_id:token"] + events["item_id:token"] + dates
        assert sorted(kept) == ["ax01-03", "ay02-02", "bx03-02", "by03-01"]
        assert "x\tCafé cup" in Path(f"dataset/{name}/{name}.item").read_text(encoding="utf-8")
    run.assert_covers("prepare")


def test_a_recommenders_methods():
    folder, answers = stored("models/VQRecPlus"), recorded("answers/VQRecPlus")
    model = recbole_vq.Recommender(folder=folder)
    assert isinstance(recbole_vq.load(folder=str(folder)), recbole_vq.Recommender)
    assert_same_lists(model, answers["lists"])
    options = {"k": 2, "exclude_seen": False, "allow": ["001", "002", "003", "?"], "deny": ["001"], "unknown": "skip"}
    everyone = pd.concat(model.recommend_all(**options))
    assert (len(everyone), set(everyone["item_id"])) == (120, {"002", "003"})
    assert list(model.recommend(users=["u0", "?"], **options)["item_id"]) == list(everyone["item_id"][:2])

    model.add_items(items=["A", "B", "C"], vectors=np.eye(3, 16), replace=True)
    model.remove_items(items=["A", "B", "?"], unknown="skip")
    model.remove_items(["B"], undo=True)
    assert_includes(model.info(), {"items": 2, "added_items": 3, "retired_items": 41})
    model.export(folder="export", vectors=True)
    assert read_json("export/item_ids.json") == ["B", "C"]
    products = np.load("export/user_vectors.npy")[0] @ np.load("export/item_vectors.npy").T
    np.testing.assert_allclose(sorted(products, reverse=True), model.recommend(users="u0")["score"], atol=1e-4)


def test_the_commands_on_a_model_folder(run):
    stored("models/VQRecPlus").rename("m")
    answers = recorded("answers/VQRecPlus")
    assert_includes(json.loads(run("info m")), answers["info"])
    for entry in answers["lists"]:
        if not isinstance(entry["call"].get("history"), dict):
            values = {
                key: ",".join(value) if isinstance(value, list) else value for key, value in entry["call"].items()
            }
            flags = " ".join(f"--{key.replace('users', 'user')}={value}" for key, value in values.items())
            printed, expected = table(run(f"recommend m {flags}")), pd.DataFrame(entry["table"])
            assert list(printed.columns[: expected.shape[1]]) == list(expected.columns)
            assert list(printed["item_id"]) == list(expected["item_id"])
    run("recommend m --all_users --deny=? --unknown=skip --output=lists.parquet")
    assert len(pd.read_parquet("lists.parquet")) == 600

    Path("new.csv").write_text("ref,name\nA,Café cup\nB,Tea pot\nC,Spoon\n", encoding="cp1252")
    np.save("new.npy", np.eye(3, 16))
    run("add-items m new.csv --item=ref --text=name --encoding=cp1252 --vectors=new.npy --replace")
    Path("ids.txt").write_text("A\nB\n?\n")
    run("remove-items m @ids.txt --unknown=skip")
    run("remove-items m A --undo")
    assert set(table(run("recommend m --user=u0"))["text"]) == {"Café cup", "Spoon"}

    stored("models/ITQ")
    for line, arrays in {
        "m --output=codes": ["item_codes", "user_vectors"],
        "models/ITQ --output=bits": ["item_codes", "user_codes"],
        "models/ITQ --output=signs --vectors": ["item_vectors", "user_vectors"],
    }.items():
        run(f"export {line}")
        names = {"item_ids.json", "user_ids.json", "items.faiss", *(f"{name}.npy" for name in arrays)}
        assert names <= {path.name for path in Path(line.split()[1].removeprefix("--output=")).iterdir()}
    run.assert_covers("info", "recommend", "add-items", "remove-items", "export")


def test_compare(run):
    """The first call trains, and the others find its runs finished."""
    Path("short.yaml").write_text("epochs: 2")
    line = (
        "compare --models=MostPop,ITQ --data_path=dataset --config_files=short.yaml --seeds=1 --baseline=ITQ "
        "--exclude_seen=False --show_valid --jobs=1 --title=Kettles --output=c"
    )
    assert "MostPop" in run(f"{line} --dataset=shop")
    assert "MostPop" in run(f"{line} --datasets=shop")
    assert "Kettles" in Path("c/report.html").read_text(encoding="utf-8")
    Path("plan.yaml").write_text("{datasets: [shop], models: {MostPop: {}, ITQ: {}}, settings: {epochs: 2}}")
    comparison = recbole_vq.compare(file="plan.yaml", exclude_seen=False, output="c")
    assert not set(SURFACE["comparison_columns"]) - set(comparison.table.columns)
    assert (comparison.output.name, comparison.failed) == ("c", [])
    assert "ITQ" in comparison.text
    assert all(Path(f"c/report.{suffix}").is_file() for suffix in ("csv", "md", "tex"))
    run.assert_covers("compare")


def test_tune(run):
    pytest.importorskip("optuna")
    Path("short.yaml").write_text("epochs: 2")
    Path("space.yaml").write_text("{als_alpha: {low: 1.0, high: 50.0}, als_regularization: {low: 1.0, high: 50.0}}")
    flags = "--data_path=dataset --config_files=short.yaml --space=space.yaml --minutes=5 --output=t"
    assert "als_alpha" in run(f"tune --model=ITQ --dataset=shop --trials=1 {flags}")
    options = {"data_path": "dataset", "config_files": "short.yaml", "space": "space.yaml", "minutes": 5, "output": "t"}
    tuning = recbole_vq.tune(model="ITQ", dataset="shop", trials=2, **options)
    assert not set(SURFACE["trial_columns"]) - set(tuning.trials.columns)
    assert (len(tuning.trials), set(tuning.best)) == (2, {"als_alpha", "als_regularization"})
    assert recbole_vq.train(config_files=tuning.file).valid[tuning.metric] == tuning.score
    run.assert_covers("tune")
