"""Routes that read a JSON body within the limits, in less time than FastAPI's own handler takes."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from recbole_vq.server import limits
from recbole_vq.server.errors import Refusal, json_response, worded


class JsonRoute(APIRoute):
    """An endpoint with a `body` is called directly, with that and its path's ids. Its models describe it in OpenAPI."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint, model = self.endpoint, get_type_hints(self.endpoint).get("body")
        if model is None:
            return super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                body = model.model_validate_json(await _json_bytes(request))
            except ValidationError as error:
                faults = error.errors(include_url=False, include_input=False, include_context=False)
                raise Refusal(400 if faults[0]["type"] == "json_invalid" else 422, worded(faults)) from error
            return json_response(await endpoint(body=body, **request.path_params))

        return handle


async def _json_bytes(request: Request) -> bytes:
    if request.scope["query_string"]:
        raise Refusal(422, f"query: {request.url.query:.60} belongs in the JSON body.")
    _check_size(int(request.headers.get("content-length", 0)))
    content = bytearray()
    try:
        async with asyncio.timeout(limits.MAX_BODY_SECONDS):
            async for chunk in request.stream():
                content += chunk
                _check_size(len(content))
    except (TimeoutError, ClientDisconnect) as error:
        raise Refusal(408, f"body: It did not arrive whole within {limits.MAX_BODY_SECONDS} seconds.") from error
    # A browser sends other types to any origin without asking it first.
    if content and request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "Content-Type: Send JSON, with the header 'Content-Type: application/json'.")
    return bytes(content or b"{}")


def _check_size(size: int) -> None:
    if size > limits.MAX_BODY_BYTES:
        raise Refusal(413, f"body: It holds at most {limits.MAX_BODY_BYTES // 2**20} MiB. Send it in parts.")
