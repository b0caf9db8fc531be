"""Lists for a placement: each gets its group and its tired items, and is recorded after it has been answered."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from recbole_vq.errors import RecboleVQError
from recbole_vq.server.errors import Refusal
from recbole_vq.server.metrics import Metrics
from recbole_vq.serving.answers import Answer
from recbole_vq.serving.ids import one_id
from recbole_vq.serving.impact import fatigue as rule
from recbole_vq.serving.impact.recorder import Recorder
from recbole_vq.serving.impact.records import MODEL, ShownList, Viewer, new_list_id
from recbole_vq.serving.impact.report import Report, report_of
from recbole_vq.serving.served_folder import ServedFolder
from recbole_vq.store.shown import NO_USER

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_WRITES = 0.5
_SECONDS_BETWEEN_EXCHANGES = 0.2
_SECONDS_TO_WAIT = 1.0
"""After this, a list with tired items is better than none."""


class _Chore:
    """Work that is repeated in a thread of its own. A run of failures gets one warning."""

    def __init__(self, work: Callable[[], None], trouble: str) -> None:
        self.thread = ThreadPoolExecutor(1, work.__name__)
        self._work = work
        self._trouble = trouble
        self._is_failing = False

    async def once(self) -> None:
        try:
            await asyncio.wrap_future(self.thread.submit(self._work))
        except Exception as error:
            if not self._is_failing:
                logger.warning(f"{self._trouble}: {error}", exc_info=not isinstance(error, RecboleVQError | OSError))
            self._is_failing = True
        else:
            self._is_failing = False

    async def repeat(self, seconds: float) -> None:
        while True:
            await self.once()
            await asyncio.sleep(seconds)


class Placements:
    """No list waits for a write or for a store. Fatigue and the report read the folder's records, which are all."""

    def __init__(self, source: ServedFolder, metrics: Metrics) -> None:
        self._source = source
        self._metrics = metrics
        self._recorder = Recorder(source.shown)
        self._writing = _Chore(self._recorder.flush, "Shown lists cannot be written, and wait in memory")
        self._tidying = _Chore(self._recorder.tidy, "Shown lists stay in this folder for now")
        self._tasks: list[asyncio.Task] = []
        self._report_turn = asyncio.Lock()

    def start(self) -> None:
        self._tasks = [
            asyncio.create_task(self._writing.repeat(_SECONDS_BETWEEN_WRITES)),
            asyncio.create_task(self._tidying.repeat(_SECONDS_BETWEEN_EXCHANGES)),
        ]

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self.flush()
        await self._tidying.once()
        self._writing.thread.shutdown()
        self._tidying.thread.shutdown()
        self._recorder.close()

    async def flush(self) -> None:
        await self._writing.once()

    async def prepare(self, question: dict[str, Any], placement: str, *, fatigue: bool) -> Viewer:
        """Give the question its `group`, and with `fatigue` its `tired` items."""
        user = None if question["user"] is None else one_id(question["user"], "user")
        viewer = Viewer.of(self._source.served.state, user)
        control = self._source.control
        question["group"] = control.group_of(viewer) if control else MODEL
        if fatigue and user and viewer.number != NO_USER:
            question["tired"] = await self._tired(user, placement, is_later_page=bool(question["offset"]))
        if question["similar_to"] is not None:
            # Here the user is only who sees the list.
            question["user"] = None
        return viewer

    def record(self, question: dict[str, Any], placement: str, viewer: Viewer, answer: Answer) -> str:
        """Returns the list's id."""
        control = self._source.control
        test = control.text if control else None
        items = [row["item_id"] for row in answer]
        shown = ShownList(question["group"], test, answer.version, question["offset"] or 0, items)
        list_id = new_list_id()
        if not self._recorder.add((viewer, list_id, time.time(), placement, shown)):
            self._metrics.unrecorded.inc()
        return list_id

    async def report(self) -> Report:
        async with self._report_turn:
            await self.flush()
            await self._tidying.once()
            try:
                return await asyncio.to_thread(report_of, self._source.opened, self._source.shown)
            except (RecboleVQError, OSError) as error:
                raise Refusal(503, f"The shown lists cannot be read: {error}") from error

    async def _tired(self, user: str, placement: str, *, is_later_page: bool) -> list[str]:
        served = self._source.served
        with served.lock:
            users = rule.user_numbers(served.state, user)
        since = time.time() - rule.SECONDS
        # The earlier pages are passed over, so they need room.
        most = rule.LATEST_RECORDS * (2 if is_later_page else 1)
        reading = self._writing.thread.submit(self._recorder.latest, users, placement, since, most)
        try:
            async with asyncio.timeout(_SECONDS_TO_WAIT):
                records = await asyncio.wrap_future(reading)
        except TimeoutError:
            return []
        with served.lock:
            return rule.tired_items(served.state, user, records, is_later_page=is_later_page)
