"""The pages in a real browser."""

import json
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright
from server.running import MARKUP, TOKEN, listed, pair
from serving.folders import files
from serving.shop import EARLY

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
USER = EARLY["Customer"].iloc[0]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH: apt-get install chromium")
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(120_000)
        opened, faults = context.new_page(), []
        opened.on("pageerror", faults.append)
        opened.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        yield opened
        assert faults == []


def expect_list(page, client, **question):
    rows = client.post("/recommend", json=question | {"explain": True}).json()["items"]
    expect(page.locator("#list code")).to_have_text([row["item_id"] for row in rows])
    expect(page.locator("#list .reason")).to_have_text([reason for row in rows for reason in row["reasons"]])


def test_trying_items_changes_the_list_and_records_nothing(server, client, page):
    before, asked = files(server.folder), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(server.url)
    expect_list(page, client)
    page.fill("#search", USER.upper())
    expect(page.locator("#found .name")).to_have_text([USER])
    page.click("#found button")
    expect_list(page, client, user=USER)
    bought = EARLY[(EARLY["Customer"] == USER) & (EARLY["Quantity"] > 0)]
    expect(page.locator("#history code")).to_have_text(bought["Code"].tolist()[::-1])
    history, beside = (page.locator(name).bounding_box() for name in ("#past", "#next"))
    assert history["y"] == beside["y"] and history["x"] + history["width"] < beside["x"]

    page.click("#find-items")
    page.fill("#search", "17 thing")
    expect(page.locator("#found code")).to_have_text(["p17"])
    page.click("#found button")
    assert listed(client, user=USER, history=["p17"]) != listed(client, user=USER)
    expect_list(page, client, user=USER, history=["p17"])
    expect(page.locator("#list .move").first).to_be_visible()
    page.check("#only-new")
    expect_list(page, client, user=USER, history=["p17"], exclude_seen=True)
    page.click("#tried button")
    expect_list(page, client, user=USER, exclude_seen=True)

    page.click("text=Routes")
    expect(page.locator("#routes h2")).to_contain_text(["POST /recommend", "POST /events", "DELETE /users/{id}"])
    expect(page.locator("#routes dt")).to_contain_text(["at_most_per", "items[].reasons", "events[].user_id"])
    assert files(server.folder) == before
    assert asked and all(url.startswith(f"{server.url}/") for url in asked)


def test_on_a_phone_markup_stays_text_and_nothing_overflows(server, client, page):
    events = [{"user_id": MARKUP, "item_id": item} for item in ("p1", "p25") * 60]
    assert client.post("/events", json={"events": events}).is_success
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(server.url)
    page.click("#found button:has-text('onerror')")
    page.click("#history button:has-text('onerror')")
    for place in ("#found", "#history", "#tried", "#list"):
        expect(page.locator(f"{place} .name", has_text="onerror").first).to_have_text(MARKUP)
    assert page.title() == "recbole-vq" and page.locator("main img, main b").count() == 0
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
    widest = "Math.max(...[...document.querySelectorAll('body *')].map(each => each.getBoundingClientRect().right))"
    assert page.evaluate(widest) <= 360


def test_the_page_asks_for_the_token_once(guarded, page):
    assert page.goto(guarded.url).status == 401
    for wrong in ("not-the-token", "雪"):
        page.fill("#token", wrong)
        page.keyboard.press("Enter")
        expect(page.locator("#wrong-token")).to_be_visible()
    expect(page.locator("main")).to_be_hidden()
    page.fill("#token", TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#list button")).to_have_count(10)
    page.click("text=Routes")
    expect(page.locator("#routes pre").first).to_contain_text("Authorization: Bearer")
    assert TOKEN not in page.url + page.content()


def test_a_page_of_another_origin_can_neither_read_nor_write(server, client, page):
    attempts = """async ([url, body]) => Promise.all([
      fetch(`${url}/info`),
      fetch(`${url}/events`, {method: "POST", body, mode: "no-cors"}),
      fetch(`${url}/events`, {method: "POST", body, headers: {"Content-Type": "application/json"}}),
      fetch(`${url}/items/p1`, {method: "DELETE"}),
    ].map(attempt => attempt.then(response => response.text(), () => "")))"""
    before = files(server.folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        try:
            page.goto(f"http://127.0.0.1:{other.server_port}")
            assert page.evaluate(attempts, [server.url, json.dumps(pair("a"))]) == [""] * 4
        finally:
            other.shutdown()
    assert files(server.folder) == before
    assert 'status="403"} 4' in client.get("/metrics").text
