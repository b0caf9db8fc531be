"""report.html in a real browser: on a desktop, on a phone and on A4."""

import json
import re
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import write_files
from playwright.sync_api import sync_playwright

from recbole_vq import compare
from recbole_vq.studies.comparison.plan import make_plan
from recbole_vq.studies.report.page import page
from recbole_vq.studies.report.summary import summarise

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH: apt-get install chromium")
# A4 less the page's margins, in CSS pixels.
VIEWS = [(1280, "screen"), (740, "screen"), (390, "screen"), (688, "print")]
PROBE = r"""() => {
const all = (query, root = document) => [...root.querySelectorAll(query)];
const inside = (a, b) => a.left > b.left - 2 && a.right < b.right + 2 && a.top > b.top - 2 && a.bottom < b.bottom + 2;
const box = element => element.getBoundingClientRect();
const cells = table => all("tr", table).map(row => [...row.cells].map(cell => cell.textContent.trim()));
const spills = cell => cell.scrollWidth > cell.clientWidth + 1 || !inside(box(cell), box(cell.closest("section")));
return {
  title: document.title,
  elements: all("script, img, details").length,
  addresses: all("*").flatMap(element => [...element.attributes])
    .filter(({localName}) => ["href", "src"].includes(localName)).map(({value}) => value),
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  lost: all("td, tbody th").filter(cell => !box(cell).width || spills(cell)).map(cell => cell.textContent),
  opening: all("header p").map(line => line.textContent),
  overview: cells(document.querySelector(".overview table")),
  accuracy: cells(document.querySelector("#group-1 table")),
  facts: document.querySelector("#group-1 dl").innerText,
  failure: document.querySelector(".failure").innerText,
  charts: all("figure").map(figure => ({
    caption: figure.querySelector("figcaption").innerText,
    width: box(figure).width,
    described: Boolean(figure.querySelector("table, [role=img][aria-label*='0.']")) || figure.innerText,
    words: all("text", figure).map(text => text.textContent),
    cut: all("text", figure).filter(text => !inside(box(text), box(figure))).map(text => text.textContent),
    keys: all(".legend .mark", figure).map(mark => getComputedStyle(mark).stroke),
    strokes: all("[role=img] use", figure).map(mark => getComputedStyle(mark).stroke),
  })),
}}"""


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        opened = browser.new_context(offline=True).new_page()
        opened.set_default_timeout(600_000)
        yield opened
        browser.close()


def show(tab, file, width, media="screen", scheme="light"):
    tab.set_viewport_size({"width": width, "height": 900})
    tab.emulate_media(media=media, color_scheme=scheme)
    tab.set_content(Path(file).read_text(encoding="utf-8"))


@pytest.mark.parametrize(("width", "media"), VIEWS)
def test_the_page_shows_the_whole_comparison_by_itself(tab, finished, odd, width, media):
    _, comparison = finished
    show(tab, comparison.output / "report.html", width, media)
    seen = tab.evaluate(PROBE)

    assert seen["title"] == f"</title><script>document.title=1</script>{odd}".replace("\x1b", "")
    assert seen["elements"] == 0
    assert all(address.startswith(("#", "data:")) for address in seen["addresses"])
    assert seen["overflow"] == 0 and seen["lost"] == []
    header, *rows = seen["accuracy"]
    parts = (comparison.table, comparison.yardsticks)
    table = pd.concat(part.loc[part.dataset == "ring", ["label", "ndcg@10"]] for part in parts)
    table = table.sort_values("ndcg@10", ascending=False, kind="stable")
    assert [row[0] for row in rows] == [*table.label] and header[-2:] == ["Gain in NDCG@10", "p"]
    shown = [row[header.index("NDCG@10")][:6] for row in rows]
    assert shown == [f"{value:.4f}".replace("nan", "–") for value in table["ndcg@10"]]
    assert all(label in seen["opening"][0] for label in table.label[:2])
    days = "|".join(str(date.today() - timedelta(days)) for days in (0, 1))
    assert re.match(f"Written on ({days}) by recbole-vq", seen["opening"][-1])
    assert ["Diverging", "failed", "not run"] in seen["overview"]
    assert "150 users, 40 items" in seen["facts"] and "leave-one-out" in seen["facts"]
    assert seen["failure"].startswith("Diverging on ring")
    assert [chart["caption"] for chart in seen["charts"][:7]] == [
        "ring by training share",
        "Gain in NDCG@10 over MostPop",
        "Accuracy against training time",
        "Accuracy against size",
        "Learning curves",
        "Recall@10 by item popularity",
        "Recall@10 by history length",
    ]
    assert {"VQRecPlus", "Model MB"} <= {*seen["charts"][3]["words"]}
    assert all(chart["width"] >= 300 and chart["cut"] == [] for chart in seen["charts"])
    assert all(chart["described"] is True for chart in seen["charts"][:4])
    assert len(seen["charts"][4]["keys"]) > 1
    assert all({*chart["keys"]} <= {*chart["strokes"]} for chart in seen["charts"])


def test_a_dark_screen_gets_light_text_in_the_charts_too_and_paper_does_not(tab, finished):
    def brightness(media):
        show(tab, finished[1].output / "report.html", 1280, media, "dark")
        colour = tab.evaluate("getComputedStyle(document.querySelector('.chart text')).fill")
        return min(map(int, re.findall(r"\d+", colour)))

    assert brightness("print") < 128 < brightness("screen")


def test_a_leak_is_said_at_the_top_and_many_metrics_push_nothing_out_of_sight(tab, tmp_path):
    inter = [(f"u{user}", f"i{(user + step) % 30}", step // 3) for user in range(20) for step in range(6)]
    files = write_files(tmp_path, "baskets", inter=["user_id:token\titem_id:token\ttimestamp:float", *inter])
    metrics = {"metrics": ["Recall", "NDCG", "Precision", "MRR"], "topk": [5, 10, 20]}
    comparison = compare(models="MostPop", **files, **metrics, yardsticks=False)
    [warning] = json.loads((comparison.output / comparison.table.folders[0] / "result.json").read_text())["warnings"]
    assert "leaks" in warning and "leaks" in comparison.text
    for width, media in VIEWS:
        show(tab, comparison.output / "report.html", width, media)
        assert warning in tab.inner_text("header .warning")
        assert tab.evaluate("document.documentElement.scrollWidth") == width
    assert sum("@" in name for name in tab.locator(".block:not(figure) thead th").all_text_contents()) == 12 + 3
    assert "too few to rank the models by" in tab.inner_text(".bars .note")


CROWDING = r"""() => {
const all = (query, root = document) => [...root.querySelectorAll(query)];
const box = element => element.getBoundingClientRect();
const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
const texts = all(".chart text");
return {
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  wide: all("table").filter(table => box(table).right > box(table.parentElement).right + 1).map(t => t.innerText),
  overlaps: texts.filter(a => texts.some(b => a != b && meet(box(a), box(b)))).map(text => text.textContent),
  colours: new Set(all(".runs .mark").map(mark => getComputedStyle(mark).stroke)).size,
}}"""


def test_many_models_with_many_seeds_fit_in_a_wide_font(tab, finished, ring):
    [source] = finished[1].output.glob("ring/SASRec-*")
    models = {f"Plus, {size} little bits": {"model": "BPR", "embedding_size": size} for size in range(1, 13)}
    metrics = {"metrics": ["Recall", "NDCG", "MRR"], "topk": [5, 10], "show_valid": True}
    plan = make_plan(None, {**ring, "models": models, "seeds": 2, **metrics})
    random = np.random.default_rng(0)
    for entry in plan.entries:
        entry.folder.mkdir(parents=True)
        for name in ("costs.json", "per_user.npz"):
            shutil.copy(source / name, entry.folder)
        result = json.loads((source / "result.json").read_text())
        result["test"] = {f"{name.lower()}@{k}": random.random() for name in metrics["metrics"] for k in (5, 10)}
        result["seconds"]["train"] = 10 ** random.uniform(-2, 0)
        (entry.folder / "result.json").write_text(json.dumps(result))
    Path("report.html").write_text(page(plan, summarise(plan)), encoding="utf-8")
    for width, media in [*VIEWS, (920, "screen")]:
        show(tab, "report.html", width, media)
        for font in ("DejaVu Sans", "monospace"):
            tab.evaluate("font => document.body.style.fontFamily = font", font)
            assert tab.evaluate(CROWDING) == {"overflow": 0, "wide": [], "overlaps": [], "colours": 12}, (width, font)
