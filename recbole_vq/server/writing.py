"""Changes to the folder, made in one thread so that lists are answered while the disk is waited for."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from recbole_vq.server import limits
from recbole_vq.server.errors import Refusal
from recbole_vq.serving.changes.recording import Batch, Recorded
from recbole_vq.serving.limits import MAX_RECORDED_EVENTS
from recbole_vq.serving.service import Service

Result = TypeVar("Result")


class Writer:
    """Events that arrive during one write all go into the next, and share its wait for the disk."""

    def __init__(self, service: Service) -> None:
        self._service, self._thread = service, ThreadPoolExecutor(1, "writer")
        self._batches: deque[tuple[Batch, Future[Recorded]]] = deque()
        self._waiting = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        """A request's place in the queue, which it holds for as long as it waits for anything."""
        if self._waiting >= limits.MAX_WAITING_WRITES:
            raise Refusal(503, f"{self._waiting} changes are waiting. Send this again, with more events to a request.")
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    async def record(self, events: Batch) -> Recorded:
        """Returns once they are on the disk."""
        receipt: Future[Recorded] = Future()
        receipt.set_running_or_notify_cancel()
        self._batches.append((events, receipt))
        self._thread.submit(self._record_waiting)
        return await asyncio.wrap_future(receipt)

    async def change(self, change: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._thread.submit(change))

    def stop(self) -> None:
        self._thread.shutdown()

    def _record_waiting(self) -> None:
        taken, size = [], 0
        while self._batches and size + len(self._batches[0][0]) <= MAX_RECORDED_EVENTS:
            taken.append(self._batches.popleft())
            size += len(taken[-1][0])
        if not taken:
            return
        outcomes: Sequence[Recorded | Exception]
        try:
            outcomes = self._service.record_each([events for events, _ in taken])
        except Exception as error:
            outcomes = [error] * len(taken)
        for (_, receipt), outcome in zip(taken, outcomes, strict=True):
            if isinstance(outcome, Exception):
                receipt.set_exception(outcome)
            else:
                receipt.set_result(outcome)
