"""report.html in a real browser, which reports what it laid out through a script that the test appends."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
PROBE = """<script>
const all = (query, root = document) => [...root.querySelectorAll(query)];
const inside = (a, b) => a.left > b.left - 2 && a.right < b.right + 2 && a.top > b.top - 2 && a.bottom < b.bottom + 2;
const box = element => element.getBoundingClientRect();
document.body.dataset.seen = JSON.stringify({
  title: document.title,
  elements: all("script, img").length,
  addresses: all("*").flatMap(element => [...element.attributes])
    .filter(({localName}) => ["href", "src"].includes(localName)).map(({value}) => value),
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  accuracy: all("tr", document.querySelector("#group-1 table")).map(row => [...row.cells].map(cell => cell.innerText)),
  facts: document.querySelector("#group-1 dl").innerText,
  failure: document.querySelector(".failure").innerText,
  charts: all("figure").map(figure => ({
    caption: figure.querySelector("figcaption").innerText,
    width: box(figure.querySelector("svg")).width,
    words: all("text", figure).map(text => text.textContent),
    cut: all("text", figure).filter(text => !inside(box(text), box(figure))).map(text => text.textContent),
  })),
});
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH: apt-get install chromium")
@pytest.mark.parametrize("width", [1280, 500])
def test_the_page_shows_the_comparison_by_itself(finished, odd, width):
    _, comparison = finished
    page = Path("alone.html").absolute()
    page.write_bytes((comparison.output / "report.html").read_bytes().replace(b"</body>", PROBE.encode() + b"</body>"))
    flags = [*FLAGS.split(), f"--user-data-dir={page.parent / 'profile'}", f"--window-size={width},900"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    dom = subprocess.run([CHROMIUM, *flags, "--dump-dom", page.as_uri()], capture_output=True, check=True, timeout=900)
    seen = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', dom.stdout.decode())[1]))

    assert seen["title"] == f"</title><script>document.title=1</script>{odd}".replace("\x1b", "")
    assert seen["elements"] == 1
    assert all(address.startswith(("#", "data:")) for address in seen["addresses"])
    assert seen["overflow"] == 0
    header, *rows = seen["accuracy"]
    table = comparison.table[comparison.table.dataset == "ring"]
    assert [row[0][1:] for row in rows] == [*table.label]
    shown = [row[header.index("NDCG@10")][:6] for row in rows]
    assert shown == [f"{value:.4f}".replace("nan", "–") for value in table["ndcg@10"]]
    assert "150 users, 40 items" in seen["facts"] and "leave-one-out" in seen["facts"]
    assert seen["failure"].startswith("Diverging on ring")
    assert [chart["caption"] for chart in seen["charts"][:7]] == [
        "ring by training share",
        "Accuracy against training time",
        "Accuracy against size",
        "Gain over MostPop",
        "Learning curves",
        "Accuracy by item popularity",
        "Accuracy by history length",
    ]
    assert {"VQRecPlus", "Bytes per item"} <= {*seen["charts"][2]["words"]}
    assert all(chart["width"] >= 300 and chart["cut"] == [] for chart in seen["charts"])
