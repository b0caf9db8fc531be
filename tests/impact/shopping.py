"""A worker in this process, which writes its records only when it is told to."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx

from recbole_vq.corpus.erasure import user_number
from recbole_vq.server import app
from recbole_vq.server.settings import ServerSettings
from recbole_vq.server.worker import Worker


class Shop:
    def __init__(self, folder, monkeypatch, control=None):
        settings = ServerSettings(str(folder), control=control)
        self.worker = Worker(settings)
        self.service = self.worker.service
        monkeypatch.setattr(app, "Worker", lambda _: self.worker)
        transport = httpx.ASGITransport(app.create_app(settings))
        self._client = httpx.AsyncClient(transport=transport, base_url="http://localhost")
        self._runner = asyncio.Runner()

    def call(self, method, path, body=None):
        return self._runner.run(self._client.request(method, path, json=body))

    def ok(self, method, path, body=None):
        response = self.call(method, path, body)
        assert response.status_code == 200, response.text
        return response.json()

    def show(self, user, placement="home", **fields):
        return self.ok("POST", "/recommend", {"user": user, "placement": placement, "k": 3} | fields)

    def items(self, user, placement="home", **fields):
        return [row["item_id"] for row in self.show(user, placement, **fields)["items"]]

    def send(self, user, item, **fields):
        return self.ok("POST", "/events", {"events": [{"user_id": user, "item_id": item} | fields]})

    def flush(self):
        self._runner.run(self.worker.placements.flush())

    def report(self, placement="home"):
        return next(each for each in self.ok("GET", "/impact")["placements"] if each["placement"] == placement)

    def counts(self, placement="home", group="model"):
        own = self.report(placement)["groups"][group]
        return [own[name] for name in ("users", "lists", "clicks", "purchases", "value")]

    def close(self):
        self._runner.run(self.worker.placements.stop())
        self.worker.writer.stop()
        self._runner.close()


def records_of(user, folder="model"):
    with closing(sqlite3.connect(Path(folder, "shown.sqlite"))) as connection:
        return connection.execute("SELECT count(*) FROM records WHERE user = ?", [user_number(user)]).fetchone()[0]


def in_control(share, count=1, *, wanted=True):
    users = (f"guest-{number}" for number in range(10_000))
    return [user for user in users if (user_number(user) < share * 2**63) == wanted][:count]
