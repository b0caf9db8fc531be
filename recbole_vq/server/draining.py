"""Reading a request's body to its end, even after it has been refused."""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recbole_vq.server import limits


class Draining:
    """Sends an early answer at once, but ends it only when the rest of the body has been discarded.

    A connection that is closed with unread data is reset. A client that was still sending then
    sees the reset, and never the 413 or 401 that says what was wrong.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        exchange = _Exchange(receive, send)
        await self._app(scope, exchange.receive, exchange.send)


class _Exchange:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self._has_more_body = True
        self._deadline = asyncio.get_running_loop().time() + limits.MAX_BODY_SECONDS

    async def receive(self) -> Message:
        message = await self._receive()
        self._has_more_body = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        is_last = message["type"] == "http.response.body" and not message.get("more_body")
        if not (is_last and self._has_more_body):
            await self._send(message)
            return
        await self._send({**message, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._deadline):
                while self._has_more_body:
                    await self.receive()
        await self._send({"type": "http.response.body"})
