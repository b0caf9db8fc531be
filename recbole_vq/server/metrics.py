"""Prometheus metrics, summed over all the workers whichever of them is asked."""

import time
from collections.abc import Mapping
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_SIZES = {"items": "Items on offer", "users": "Users", "events": "Events", "added_events": "Events since training"}


class Metrics:
    """With a `shared` folder, prometheus_client keeps each worker's counts there, and those of workers that died."""

    def __init__(self, shared: str | None) -> None:
        own = self._registry = CollectorRegistry()
        labels = ("method", "route")
        self._requests = Counter("recbole_vq_requests", "Requests answered", (*labels, "status"), registry=own)
        self._seconds = Histogram(
            "recbole_vq_request_seconds", "Time from a request to its answer", labels, registry=own, buckets=_SECONDS
        )
        self.stored = Counter("recbole_vq_events_stored", "New events acknowledged", registry=own)
        self.repeated = Counter("recbole_vq_events_repeated", "Events whose id was stored before", registry=own)
        self.unrecorded = Counter("recbole_vq_lists_unrecorded", "Lists that the buffer had no room for", registry=own)
        self._series = cache(
            lambda *route, status: (self._requests.labels(*route, status), self._seconds.labels(*route))
        )
        if shared:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry, shared)

    def observe(self, scope: Scope, status: int, seconds: float) -> None:
        """Labels come from the routes alone, so no request can add a series or put an id in one."""
        route, method = scope.get("route"), scope["method"]
        labels = (method, route.path_format) if route and method in route.methods else ("other", "other")
        requests, histogram = self._series(*labels, status=status)
        requests.inc()
        histogram.observe(seconds)

    def text(self, info: Mapping[str, Any]) -> bytes:
        sizes = CollectorRegistry()
        for name, description in _SIZES.items():
            sizes.register(_Size(GaugeMetricFamily(f"recbole_vq_model_{name}", description, value=info[name])))
        return generate_latest(self._registry) + generate_latest(sizes)


class _Size:
    """Not a `Gauge`, which among several workers would be stored, and reported once for each."""

    def __init__(self, family: GaugeMetricFamily) -> None:
        self._family = family

    def collect(self) -> list[GaugeMetricFamily]:
        return [self._family]


class Measured:
    """Counts each answer before it is sent, so that a client who has it finds it in the metrics."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._metrics.observe(scope, message["status"], time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, counted)
