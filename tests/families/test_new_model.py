"""The example of docs/architecture.md, applied to a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_one_file_and_one_line_make_a_servable_model(ring):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    source, registration = re.findall(r"(?ms)^```py\n(.*?)^```", page)[:2]
    for folder in ("recbole_vq", "props"):
        shutil.copytree(ROOT / folder, folder)
    Path("recbole_vq/plugin/models/svdbits.py").write_text(source)
    names = Path("recbole_vq/__init__.py")
    names.write_text(names.read_text().replace("_HOMES = {\n", "_HOMES = {\n" + registration))
    script = f"""
import recbole_vq
run = recbole_vq.train("SVDBits", dataset="ring", data_path={ring["data_path"]!r}, code_length=16, yardsticks=False)
assert recbole_vq.evaluate(run.output / "model")["test"] == run.test
model = recbole_vq.load(run.output / "model")
print(model.info()["model"], run.test["recall@10"], *model.recommend(history=["i20", "i21", "i22"], k=3)["item_id"])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": "."}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    name, recall, *items = done.stdout.splitlines()[-1].split()
    assert name == "SVDBits"
    assert float(recall) > 0.6  # Chance is about 0.3.
    assert len(set(items) - {"i20", "i21", "i22"}) == 3
