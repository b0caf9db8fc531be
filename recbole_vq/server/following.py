"""Keeping a worker's model up with its folder."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from recbole_vq.corpus.readers.ids import id_text
from recbole_vq.server.processes import release_memory
from recbole_vq.server.recent import RecentWrites
from recbole_vq.serving.service import Service

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 0.2
_SECONDS_TO_WAIT = 1.0
"""After this, a list from the model as it stands is better than none."""


class Follower:
    """Looks at the folder in a thread, so that requests are answered while a retrained model loads."""

    def __init__(self, service: Service, shared: str | None) -> None:
        self._service, self._served = service, service.source.served
        self._recent = RecentWrites(Path(shared)) if shared else None
        self._seen_until = 0.0
        self._wanted, self._looked = asyncio.Event(), asyncio.Condition()

    async def run(self) -> None:
        while True:
            self._wanted.clear()
            began = time.monotonic()
            try:
                await asyncio.to_thread(self._look)
            except Exception:
                logger.exception("Going on with the model as it was loaded.")
            async with self._looked:
                self._seen_until = began
                self._looked.notify_all()
            with suppress(TimeoutError):
                async with asyncio.timeout(SECONDS_BETWEEN_LOOKS):
                    await self._wanted.wait()

    def announce(self, users: Iterable[object] | None) -> None:
        """Tell the other workers that these users' events have changed, or with None the items."""
        if self._recent:
            self._recent.mark(None if users is None else map(self._customer, users))

    async def catch_up(self, user: object | None) -> None:
        """Returns at once, unless another worker may have announced something for this user since the last look."""
        if not self._recent:
            return
        written = self._recent.latest(None if user is None else self._customer(user))
        if written < self._seen_until:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_WAIT), self._looked:
                while written >= self._seen_until:
                    self._wanted.set()
                    await self._looked.wait()

    def _customer(self, user: object) -> object:
        """The one id of a user who may have signed in from several."""
        state = self._service.source.served.state
        if not state.sign_ins:
            return user
        [number] = state.users.find([id_text(user)]).tolist()
        return state.users.ids[number] if 0 <= number < len(state.users) else user

    def _look(self) -> None:
        self._service.refresh()
        if self._served is not self._service.source.served:
            self._served = self._service.source.served
            logger.info(f"Loaded {self._service.source.folder} again.")
            release_memory()
