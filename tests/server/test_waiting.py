"""Requests that wait, and writes that fail, in this process."""

import asyncio
import errno
import threading

import httpx
import pytest
from server.running import pair

from recbole_vq.server import limits
from recbole_vq.server.app import create_app
from recbole_vq.server.settings import ServerSettings
from recbole_vq.store import opened


def using(folder, use):
    async def run():
        transport = httpx.ASGITransport(create_app(ServerSettings(str(folder))), raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await use(client)

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("error", "status"), [(OSError(errno.ENOSPC, "full"), 507), (OSError(errno.EROFS, "no"), 503), (KeyError(), 500)]
)
def test_a_failed_write_has_its_status(folder, monkeypatch, error, status):
    def fail(*_):
        raise error

    monkeypatch.setattr(opened, "append_change", fail)
    response = using(folder, lambda client: client.post("/events", json=pair("a")))
    assert response.status_code == status and response.json()["detail"]


def test_behind_a_slow_disk_lists_go_on_and_writes_queue_up_to_a_limit(folder, monkeypatch):
    disk, append, writes = threading.Event(), opened.append_change, []

    def slowly(*change):
        disk.wait(60)
        writes.append(append(*change))
        return writes[-1]

    monkeypatch.setattr(opened, "append_change", slowly)
    monkeypatch.setattr(limits, "MAX_WAITING_WRITES", 5)

    async def use(client):
        sent = [asyncio.create_task(client.post("/events", json=pair(user))) for user in "abcdef"]
        done, waiting = await asyncio.wait(sent, return_when=asyncio.FIRST_COMPLETED)
        assert [(each.result().status_code, each.result().headers["Retry-After"]) for each in done] == [(503, "1")]
        assert (await client.post("/recommend", json={})).is_success and not any(each.done() for each in waiting)
        disk.set()
        return [(await each).json()["stored"] for each in waiting]

    assert using(folder, use) == [2] * 5
    assert len(writes) <= 2


def test_a_body_that_stops_coming_is_given_up(folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BODY_SECONDS", 0.01)

    async def stalling():
        yield b"{"
        await asyncio.sleep(60)

    assert using(folder, lambda client: client.post("/events", content=stalling())).status_code == 408
