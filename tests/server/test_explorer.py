"""The pages in a real browser."""

import json
import re
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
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


def expect_list(page, client, place="#list", **question):
    rows = client.post("/recommend", json=question | {"explain": True}).json()["items"]
    expect(page.locator(f"{place} code")).to_have_text([row["item_id"] for row in rows])
    expect(page.locator(f"{place} .reason")).to_have_text([reason for row in rows for reason in row["reasons"]])


def expect_pages(page, client, user, cart):
    expect_list(page, client, user=user, history=cart, deny=cart)
    expect_list(page, client, "#new", user=user, history=cart, deny=cart, exclude_seen=True)
    expect_list(page, client, "#again", user=user, only_seen=True, deny=cart)
    expect(page.locator("#cart .name")).to_have_text([item.replace("p", "thing ") for item in cart])
    if cart:
        expect_list(page, client, "#together", user=user, cart=cart)


def test_the_pages_follow_the_cart_and_the_address_and_record_nothing(server, client, page):
    before = files(server.folder)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(server.url)
    expect_list(page, client)
    page.fill("#search", USER.upper())
    expect(page.locator("#found .name")).to_have_text([USER])
    page.click("#found button")
    expect_pages(page, client, USER, [])
    bought = EARLY[(EARLY["Customer"] == USER) & (EARLY["Quantity"] > 0)]
    expect(page.locator("#history code")).to_have_text(bought["Code"].tolist()[::-1])
    for card in page.locator("main .card").all():
        expect(card).to_be_in_viewport(ratio=0.99)

    page.click("#find-items")
    page.fill("#search", "17 thing")
    expect(page.locator("#found code")).to_have_text(["p17"])
    page.click("#found button")
    expect_pages(page, client, USER, ["p17"])
    expect(page.locator("#list .move").first).to_have_accessible_name(re.compile(r"New in|(Up|Down) \d+ place"))
    expect(page.locator("#list .score").first).to_have_accessible_name(re.compile("Score"))
    page.fill("#query", "things")
    expect_list(page, client, "#results", user=USER, query="things")
    page.click("#results .more button")
    expect_list(page, client, "#results", user=USER, query="things", k=20)

    page.reload()
    expect_pages(page, client, USER, ["p17"])
    expect(page.locator("#query")).to_have_value("things")
    page.click("#cart button")
    expect_pages(page, client, USER, [])
    page.go_back()
    expect_pages(page, client, USER, ["p17"])

    page.click("text=Routes")
    expect(page.locator("#routes h2")).to_contain_text(["POST /recommend", "POST /events", "DELETE /users/{id}"])
    expect(page.locator("#routes dt")).to_contain_text(["at_most_per", "items[].reasons", "events[].user_id"])
    examples = page.locator(".field:has(.example)").all()
    assert len(examples) == 4
    for field in examples:
        example = json.loads(field.locator(".example").text_content())
        assert listed(client, unknown="raise", **{field.locator("dt").text_content(): example})
    assert files(server.folder) == before
    assert asked and all(url.startswith(f"{server.url}/") for url in asked)


def test_a_stranger_gets_the_fallback_and_a_history_follows_new_events_to_its_end(server, client, page):
    page.clock.install()
    page.goto(server.url)
    page.fill("#search", "stranger")
    page.click("#found button:has-text('unknown')")
    expect(page.locator("#who")).to_have_text("Customer stranger")
    expect(page.locator("#fallback")).to_contain_text("what sells now")
    expect_list(page, client)

    events = [{"user_id": "stranger", "item_id": f"p{number % 5}"} for number in range(230)]
    assert client.post("/events", json={"events": events}).is_success
    page.clock.run_for(3000)
    expect(page.locator("#history code")).to_have_count(200)
    expect_list(page, client, user="stranger")
    expect(page.locator("#fallback")).to_be_hidden()

    page.focus("#search")
    for _ in range(6):
        page.keyboard.press("Tab")
        if page.locator("#list :focus").count():
            break
    page.keyboard.press("ArrowDown")
    expect(page.locator("#list button").nth(1)).to_be_focused()
    page.click("#history .more button")
    expect(page.locator("#history code")).to_have_count(230)


def test_a_failed_request_leaves_nothing_of_the_customer_before(server, client, page):
    other = next(user for user in EARLY["Customer"] if user != USER)
    page.clock.install()
    page.goto(f"{server.url}/#user={USER}")
    expect_list(page, client, user=USER)
    expect(page.locator("#found .name").first).to_be_visible()
    page.route("**/history?*", lambda route: route.abort())
    page.route("**/recommend", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    page.click(f"#found [data-user='{other}']")
    expect(page.locator("#history [role=alert]")).to_contain_text("does not answer")
    expect(page.locator("#list [role=alert]")).to_contain_text("502")
    expect(page.locator("#past code, #pages code")).to_have_count(0)
    page.unroute_all()
    page.clock.run_for(3000)
    expect_pages(page, client, other, [])
    expect(page.locator("#history code").first).to_be_visible()


@contextmanager
def proxy_of(server, prefix):
    """Serves `server` under a prefix, with the Host that the server has, as nginx does by default."""

    class Forwarding(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(prefix):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
            answer = upstream.request(self.command, self.path.removeprefix(prefix), headers=headers, content=body)
            self.send_response_only(answer.status_code)
            for header in answer.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = forward

    upstream = httpx.Client(base_url=server.url, trust_env=False, timeout=120)
    with upstream, ThreadingHTTPServer(("127.0.0.1", 0), Forwarding) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}{prefix}"
        finally:
            proxy.shutdown()


def test_the_pages_work_under_a_proxys_prefix(guarded, page):
    with proxy_of(guarded, "/shop/lists") as url, guarded.client() as client:
        page.goto(f"{url}#user={USER}&cart=p3")
        page.fill("#token", TOKEN)
        page.keyboard.press("Enter")
        expect_pages(page, client, USER, ["p3"])
        page.click("text=Routes")
        expect(page.locator("#routes pre").first).to_contain_text(f"{url}/recommend")
        page.click("text=Explorer")
        expect_list(page, client)
        assert page.url == f"{url}/"


def test_on_a_phone_markup_stays_text_and_nothing_overflows(server, client, page):
    events = [{"user_id": MARKUP, "item_id": item} for item in ("p1", "p25") * 60]
    assert client.post("/events", json={"events": events}).is_success
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(server.url)
    page.click("#found button:has-text('onerror')")
    expect(page.locator("#again .name", has_text="onerror")).to_have_text(MARKUP)
    page.click("#history button:has-text('onerror')")
    expect(page.locator("#together button").first).to_be_in_viewport(ratio=0.99)
    for place in ("#found", "#history", "#cart"):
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
    expect(page.locator("#list code")).to_have_count(10)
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
