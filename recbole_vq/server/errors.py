"""Every failure as a status and `{"detail": "the cause and the cure"}`."""

import errno
import logging
import time
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from recbole_vq.errors import DataError, ModelFolderError, SettingsError, StoreError

logger = logging.getLogger(__name__)

_FAULTS_SHOWN = 3
_SECONDS_BETWEEN_COMPLAINTS = 10


class Refusal(HTTPException):
    """Raised with a status and a message, which become the answer."""


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")


def refused(status: int, message: str) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status)
    return json_response({"detail": message}, status, headers)


def worded(faults: Iterable[Mapping[str, Any]]) -> str:
    """pydantic's findings, each after its field, as in "events[2].item_id: Field required."."""
    sentences = []
    for fault in [*faults][:_FAULTS_SHOWN]:
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step:.60}" for step in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = "There is no such field. /docs lists them"
        sentences.append(f"{path.removeprefix('.') or 'body'}: {message}.")
    return " ".join(sentences)


class Failures:
    """Turns what a route raised into its answer."""

    KINDS = (HTTPException, DataError, SettingsError, ModelFolderError, OSError)

    def __init__(self) -> None:
        self._quiet_until = 0.0

    async def answer(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            hint = "" if isinstance(error, Refusal) else ". /docs lists the routes."
            response = refused(error.status_code, error.detail + hint)
            response.headers.update(error.headers or {})
            return response
        if isinstance(error, DataError | SettingsError):
            return refused(422, str(error))
        if not isinstance(error, self.KINDS):
            return refused(500, "The server failed. Its log has the cause.")
        if time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_COMPLAINTS
            logger.error(f"A change could not be stored: {error}")
        if isinstance(error, StoreError):
            return refused(503, str(error))
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return refused(507, "The model folder's disk is full. Free some space, and send this again.")
        return refused(503, f"The model folder cannot be written. Mend it, and send this again. {error}")
