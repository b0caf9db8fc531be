import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from serving.folders import copy_of, vectors, with_items

import recbole_vq
from recbole_vq.cli import main
from recbole_vq.store.folder import read_folder, write_folder


@pytest.fixture(autouse=True)
def _model():
    copy_of("VQRecPlus")


@pytest.fixture
def command(capsys):
    def run(name, *arguments):
        try:
            status = main([name, "model", *arguments])
        except SystemExit as stop:
            status = stop.code
        output = capsys.readouterr()
        return output.out if status == 0 else f"{status}: {output.err}"

    return run


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        (["--history=i1, i2", "--history", "i3"], {"history": ["i1", "i2", "i3"]}),
        (["--history="], {"history": []}),
        (["--user=u2,u1", "--k=3", "--exclude_seen=False"], {"users": ["u2", "u1"], "k": 3, "exclude_seen": False}),
        (["--all_users", "--k=1"], {"users": [f"u{number}" for number in range(60)], "k": 1}),
        (["--similar_to=i1", "--allow=@ids.txt", "--deny=i5"], {"similar_to": "i1", "allow": ["i4", "i6"]}),
        (["--user=u1", "--history=i3", "--explain"], {"users": "u1", "history": "i3", "explain": True}),
        (["--user=u1", "--candidates=@ids.txt"], {"users": "u1", "candidates": ["i4", "i5", "i6"]}),
        (["--history=i1,x", "--unknown=skip"], {"history": "i1"}),
    ],
)
def test_recommend_prints_what_the_api_returns(command, flags, arguments):
    Path("ids.txt").write_text("i4\ni5\ni6\n")
    expected = recbole_vq.load("model").recommend(**arguments)
    as_text = expected.assign(evidence=expected["evidence"].map(json.dumps)) if "evidence" in expected else expected
    assert command("recommend", *flags) == as_text.to_csv(index=False, lineterminator="\n")
    assert command("recommend", *flags, "--output=lists.parquet") == ""
    pd.testing.assert_frame_equal(pd.read_parquet("lists.parquet"), as_text)


def test_add_remove_describe_and_export(command):
    Path("new.csv").write_bytes('New stock\nCode;Name\n007;=café\n"a,b";mug\n'.encode("cp1252"))
    np.save("new.npy", vectors(2))
    assert command("add-items", "new.csv", "--item=code", "--vectors=new.npy", "--encoding=cp1252") == ""
    table = pd.read_csv(io.StringIO(command("recommend", '--history="a,b"', "--allow=007")), dtype=str)
    assert table[["item_id", "text"]].to_numpy().tolist() == [["007", "'=café"]]
    command("remove-items", "i1,i2", "007")
    command("remove-items", "i2", "--undo")
    info = json.loads(command("info"))
    assert info == recbole_vq.load("model").info()
    assert [info[key] for key in ("model", "items", "retired_items", "added_items")] == ["VQRecPlus", 40, 2, 2]
    assert "item_vectors.npy" in command("export", "--output=out", "--vectors")
    assert np.load("out/item_vectors.npy").shape == (40, 9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["recommend"], "one of the arguments"),
        (["recommend", "--user=nobody"], "as a history"),
        (["recommend", "--user=u1", "--k=0"], "whole number"),
        (["recommend", "--user=u1", "--deny=@absent.txt"], "absent.txt"),
        (["recommend", "--user=u1", "--deny=@new.csv"], "new.csv, line 1"),
        (["recommend", "--user=u1", "--output=a.xlsx"], ".parquet"),
        (["add-items", "absent.csv"], "absent.csv"),
        (["add-items", "new.csv", "--text=titel"], "Did you mean 'title'"),
        (["add-items", "new.csv", "--vectors=new.csv"], "numpy.save"),
        (["remove-items", "nothing"], "no item 'nothing'"),
        (["evaluate", "--output=model/manifest.json"], "outside the model folder"),
    ],
)
def test_a_mistake_exits_with_status_2_and_its_cure(command, arguments, message):
    Path("new.csv").write_text("id,title\nnew,mug\n")
    output = command(*arguments)
    assert output.startswith("2: ") and message in output


def test_models_are_served_without_heavy_libraries_in_any_locale():
    bits = copy_of("DLPRPlus", "bits")
    write_folder(bits, with_items(read_folder(bits), texts=["小米"] * 40))
    script = """
import sys
from recbole_vq.cli import main
assert main(["recommend", "model", "--user=u1", "--explain"]) == 0
assert main(["recommend", "bits", "--history=i1", "--k=1"]) == 0
assert not {"recbole", "torch", "faiss", "transformers", "pandas", "pyarrow"} & set(sys.modules)
"""
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    output = subprocess.run([sys.executable, "-c", script], env=ascii_only, capture_output=True, check=True).stdout
    assert output.decode().rstrip().endswith(",小米")
