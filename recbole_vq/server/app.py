"""One worker's application: FastAPI, inside the guard, the metrics and the draining of refused bodies."""

from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from recbole_vq.server import routes
from recbole_vq.server.bodies import Problem
from recbole_vq.server.draining import Draining
from recbole_vq.server.errors import Failures, refused, worded
from recbole_vq.server.guard import Guard
from recbole_vq.server.metrics import Measured
from recbole_vq.server.routing import JsonRoute
from recbole_vq.server.settings import ServerSettings
from recbole_vq.server.worker import Worker


def create_app(settings: ServerSettings) -> ASGIApp:
    """Loads the model. Raises `ModelFolderError`."""
    worker = Worker(settings)
    problem = {"model": Problem}
    api = _Api(
        title="recbole-vq",
        version="1",
        lifespan=worker.running,
        responses={"4XX": problem | {"description": "A bad request"}, "5XX": problem | {"description": "Try again"}},
        redirect_slashes=False,
        # FastAPI's own pages load their scripts from another site.
        openapi_url=None,
    )
    api.state.has_token = settings.token is not None
    api.router.route_class = JsonRoute
    for add in (routes.add_lists_and_events, routes.add_changes, routes.add_lookups, routes.add_status):
        add(api, worker)
    failures = Failures()
    for kind in (*Failures.KINDS, Exception):
        api.add_exception_handler(kind, failures.answer)
    api.add_exception_handler(RequestValidationError, _bad_parameter)
    return Draining(Measured(Guard(api, settings), worker.metrics))


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        described = super().openapi()
        if self.state.has_token:
            described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            described["security"] = [{"token": []}]
        return described


async def _bad_parameter(request: Request, error: Any) -> Response:
    return refused(422, worded(error.errors()))
