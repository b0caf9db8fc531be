"""Each option of a list is declared once, and the manual's recipe for a new one works."""

import inspect
import io
import os
import pydoc
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from manual import ROOT, blocks
from serving.shop import EARLY, folder_of

import recbole_vq

RECIPE_PAGE = "docs/architecture.md"
DOCUMENTED = ["k", "exclude_seen", "allow", "deny", "candidates", "where", "at_most_per", "explain"]
DOCUMENTED += ["offset", "cart", "only_seen", "where_not", "boost", "pin"]

THREE_DOORS = """
import asyncio, inspect, httpx, recbole_vq
from recbole_vq.cli import main
from recbole_vq.server.app import create_app
from recbole_vq.server.settings import ServerSettings

async def over_http():
    transport = httpx.ASGITransport(create_app(ServerSettings("model")))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        described = (await client.get("/openapi.json")).json()["components"]["schemas"]["Question"]
        assert "events" in described["properties"]["min_events"]["description"]
        assert (await client.post("/recommend", json={"min_events": 10**10})).status_code == 422
        return (await client.post("/recommend", json={"k": 100, "min_events": least})).json()["items"]

model = recbole_vq.load("model")
assert "min_events" in inspect.signature(model.recommend_all).parameters
assert "min_events: List only" in model.recommend.__doc__
print("item_id,door")
for item in model.recommend(history=[], k=100, min_events=least)["item_id"]:
    print(f"{item},python")
for row in asyncio.run(over_http()):
    print(f"{row['item_id']},http")
assert main(["recommend", "model", "--history=", "--min_events=0"]) == 2
assert main(["recommend", "model", "--history=", "--k=100", f"--min_events={least}", "--output=list.csv"]) == 0
"""


@pytest.mark.parametrize("method", ["recommend", "recommend_all"])
def test_help_shows_each_option_and_a_misspelt_one_is_an_error(shop, method):
    function = getattr(recbole_vq.load(shop), method)
    shown = pydoc.render_doc(function, renderer=pydoc.plaintext)
    parameters = inspect.signature(function).parameters
    for name in DOCUMENTED:
        assert parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        assert shown.count(f" {name}: ") == 2  # In the signature, and under Args.
    for misspelt in ({"alow": ["p1"]}, {"alow": None}, {"all_users": True}):
        with pytest.raises(TypeError, match=f"unexpected keyword argument '{[*misspelt][0]}'"):
            function(**misspelt)


def test_one_file_and_one_line_make_an_option_in_python_on_the_command_line_and_over_http():
    pytest.importorskip("fastapi")
    [source] = [block for block in blocks(RECIPE_PAGE, "py") if "= Option(" in block]
    [registration] = blocks(RECIPE_PAGE, "text")
    for folder in ("recbole_vq", "props"):
        shutil.copytree(ROOT / folder, folder)
    Path("recbole_vq/serving/options/min_events.py").write_text(source)
    names = Path("recbole_vq/serving/options/__init__.py")
    names.write_text(names.read_text().replace("_DECLARATIONS = (\n", "_DECLARATIONS = (\n" + registration))

    events = EARLY.drop_duplicates(["Customer", "Code", "Date"])
    folder_of("MostPop", events, options={"user": "Customer", "item": "Code", "time": "Date"})
    counts = events["Code"].value_counts()
    least = int(counts.median())
    expected = set(counts.index[counts >= least])
    assert 0 < len(expected) < len(counts)

    command = [sys.executable, "-c", f"least = {least}\n{THREE_DOORS}"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": "."}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    by_door = pd.read_csv(io.StringIO(done.stdout)).groupby("door")["item_id"].agg(set)
    assert by_door.to_dict() == {"python": expected, "http": expected}
    assert set(pd.read_csv("list.csv")["item_id"]) == expected
