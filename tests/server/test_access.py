import json
import socket
from pathlib import Path

import pytest
from server.running import TOKEN, pair
from serving.folders import files

from recbole_vq.cli import main
from recbole_vq.cli import serve as command

ROUTES = ["POST /recommend", "POST /events", "PUT /items", "DELETE /items/p1", "DELETE /users/a", "GET /users"]
ROUTES += ["GET /items", "GET /history", "GET /info", "GET /metrics", "GET /docs", "GET /openapi.json", "GET /"]
ROUTES += ["GET /health/", "GET /missing", "OPTIONS /events"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        {"Host": "shop.example:8000", "Origin": "http://shop.example:8000", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.shop.example"},
        {"Host": "127.0.0.1.shop.example"},
        {"Host": "127.0.0.1:80@shop.example"},
    ],
)
def test_another_origin_can_neither_read_nor_write(server, client, headers):
    before = files(server.folder)
    for route in ROUTES:
        response = client.request(*route.split(), json=pair("a"), headers=headers)
        assert response.status_code == 403, route
        assert not any(name.startswith("access-control") for name in response.headers)
    assert files(server.folder) == before


@pytest.mark.parametrize("host", ["localhost:9000", "LOCALHOST", "127.0.0.1:9000", "[::1]:9000"])
def test_this_machine_is_let_in_by_any_of_its_names(client, host):
    assert client.post("/recommend", json={}, headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_a_link_from_elsewhere_opens_a_page_and_nothing_else(client):
    followed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert [client.get(path, headers=followed).status_code for path in ("/", "/docs", "/info")] == [200, 200, 403]


@pytest.mark.parametrize(
    "kind", [None, "text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"]
)
def test_what_a_form_can_send_is_refused(client, kind):
    response = client.post("/events", content=json.dumps(pair("a")), headers={"Content-Type": kind} if kind else {})
    assert response.status_code == 415 and "Content-Type: application/json" in response.json()["detail"]


@pytest.mark.parametrize(
    "given", ["", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"]
)
def test_a_token_guards_all_but_health(guarded, given):
    before, headers = files(guarded.folder), {"Authorization": given.encode(), "Accept": "text/html"}
    with guarded.client() as client:
        for route in ROUTES:
            response = client.request(*route.split(), json=pair("a"), headers=headers)
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), route
            assert "PCTM" not in response.text
        assert client.get("/health", headers=headers).json() == {"status": "ok"}
    assert files(guarded.folder) == before


def test_the_bearer_of_the_token_may_use_any_name(guarded):
    with guarded.client() as client:
        assert client.get("/info", headers={"Host": "lists.shop.example"}).json()["model"] == "PCTM"
        assert client.get("/openapi.json").json()["security"] == [{"token": []}]
        assert client.get("/info", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert TOKEN not in guarded.log.read_text()


def test_the_explorer_works_behind_a_proxy_that_rewrites_the_host(guarded, client):
    # Over plain HTTP to another machine, a browser sends Origin and no Sec-Fetch-Site.
    page = {"Origin": "http://lists.shop.example"}
    with guarded.client() as bearer:
        assert bearer.post("/recommend", json={}, headers=page).status_code == 200
        assert bearer.post("/recommend", json={}, headers=page | {"Authorization": "Bearer old"}).status_code == 401
    refusal = client.post("/recommend", json={}, headers=page)
    assert refusal.status_code == 403 and "Behind a proxy, set --token_file" in refusal.text


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--host=0.0.0.0", "needs --token_file"),
        ("--host=::", "needs --token_file"),
        ("--host=0", "needs --token_file"),
        ("--port=65536", "--port cannot be"),
        ("--workers=0", "--workers cannot be"),
        ("--token_file=missing.txt", "missing.txt"),
        ("--token_file=short.txt", "short.txt must hold one token"),
        ("--token_file=two.txt", "two.txt must hold one token"),
    ],
)
def test_bad_options_are_refused_before_any_port_is_opened(option, message, capsys, monkeypatch):
    monkeypatch.delattr(socket, "create_server")
    Path("short.txt").write_text("secret\n")
    Path("two.txt").write_text(f"{TOKEN}\n{TOKEN}\n")
    assert main(["serve", "model", option]) == 2
    assert message in capsys.readouterr().err


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "model", f"--port={taken.getsockname()[1]}"]) == 2
    assert "Use another --port" in capsys.readouterr().err


def test_a_missing_extra_is_named(capsys, monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: name != "uvicorn")
    assert main(["serve", "model"]) == 2
    assert 'needs uvicorn. Install the extra: pip install ".[serve]"' in capsys.readouterr().err
