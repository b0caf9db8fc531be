"""What other HTTP clients send, and what a client that is generated from OpenAPI expects."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import jsonschema
import pytest
from server.running import PATIENCE, pair
from serving.shop import EARLY

from recbole_vq.server import limits

JSON = {"Content-Type": "application/json"}
USER = EARLY["Customer"].iloc[0]


def connection(server):
    return closing(http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=PATIENCE))


def ask(link, route, body, headers):
    link.request(*route.split(), body, JSON | headers)
    response = link.getresponse()
    return response.status, json.load(response)


@pytest.mark.parametrize("protocol", ["h2c", "websocket", "TLS/1.2"])
def test_an_offer_to_upgrade_is_passed_over_and_the_body_is_read(server, protocol):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": protocol, "HTTP2-Settings": "AAMAAABk"}
    events = json.dumps(pair(protocol)).encode()
    with connection(server) as link:
        _, answer = ask(link, "POST /recommend", json.dumps({"allow": ["p7"]}), offer)
        assert [row["item_id"] for row in answer["items"]] == ["p7"]
        chunks = iter([events[:9], events[9:]])
        assert ask(link, "POST /events", chunks, offer) == (200, {"stored": 2, "repeated": 0})
    assert "WARNING" not in server.log.read_text()


@pytest.mark.parametrize("keeping", ["close", "keep-alive"])
@pytest.mark.parametrize(
    ("route", "headers", "status"),
    [
        ("POST /recommend", {}, 413),
        ("POST /recommend?k=3", {}, 422),
        ("POST /missing", {}, 404),
        ("POST /events", {"Origin": "null"}, 403),
    ],
)
def test_a_client_that_sends_a_large_body_before_it_reads_gets_its_refusal(server, route, headers, status, keeping):
    body = b"{}".ljust(5 * limits.MAX_BODY_BYTES)
    with connection(server) as link:
        assert ask(link, route, body, headers | {"Connection": keeping})[0] == status
        assert ask(link, "POST /recommend", b"{}", {})[0] == 200


def validator(described, message):
    schema = message["content"]["application/json"]["schema"]
    return jsonschema.Draft202012Validator(schema | {"components": described["components"]})


def test_each_answer_has_exactly_the_fields_that_openapi_gives_it(client):
    described = client.get("/openapi.json").json()
    for schema in described["components"]["schemas"].values():
        schema["additionalProperties"] = False
    answers = {
        ("post", "/recommend"): client.post("/recommend", json={"user": USER, "explain": True, "placement": "home"}),
        ("post", "/audience"): client.post("/audience", json={"item": "p1"}),
        ("post", "/events"): client.post("/events", json=pair("described")),
        ("delete", "/items/{id}"): client.delete("/items/p1?undo=true"),
        ("post", "/users/{id}/merge"): client.post("/users/described/merge", json={"from": "a visitor"}),
        ("delete", "/users/{id}"): client.delete("/users/described"),
        ("get", "/users"): client.get("/users"),
        ("get", "/items"): client.get("/items"),
        ("get", "/history"): client.get("/history", params={"user": USER}),
        ("get", "/impact"): client.get("/impact"),
        ("get", "/health"): client.get("/health"),
        ("get", "/info"): client.get("/info"),
    }
    routes = {(method, path) for path, methods in described["paths"].items() for method in methods}
    # This model encodes no items, and metrics are text.
    assert routes - answers.keys() == {("put", "/items"), ("get", "/metrics")}
    for (method, path), answer in answers.items():
        checker = validator(described, described["paths"][path][method]["responses"]["200"])
        checker.validate(answer.json())
        assert not checker.is_valid({}), path


@pytest.mark.parametrize(
    ("route", "body", "is_valid"),
    [
        ("put /items", {"items": {"N1": "Steel milk frother"}}, True),
        ("put /items", {"items": [{"item_id": "N1", "text": "Steel milk frother"}]}, True),
        ("put /items", {"items": {"N1": 3}}, False),
        ("put /items", {"items": dict.fromkeys(map(str, range(1001)), "")}, False),
        ("post /recommend", {"k": 1000, "where": {"brand": ["Acme"], "price": [None, 20]}}, True),
        ("post /recommend", {"k": 1001}, False),
        ("post /recommend", {"allow": ["p1"] * 10_000}, True),
        ("post /recommend", {"allow": ["p1"] * 10_001}, False),
        ("post /recommend", {"candidates": ["p1"] * 1001}, False),
    ],
)
def test_openapi_allows_the_bodies_that_the_manual_does(client, route, body, is_valid):
    described = client.get("/openapi.json").json()
    method, path = route.split()
    assert validator(described, described["paths"][path][method]["requestBody"]).is_valid(body) == is_valid
