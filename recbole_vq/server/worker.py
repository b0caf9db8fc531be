"""What one worker holds."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from recbole_vq.server.answering import Answerer
from recbole_vq.server.encoder import EncoderProcess
from recbole_vq.server.following import Follower
from recbole_vq.server.metrics import Metrics
from recbole_vq.server.placements import Placements
from recbole_vq.server.processes import release_memory
from recbole_vq.server.settings import ServerSettings
from recbole_vq.server.writing import Writer
from recbole_vq.serving.changes.joining import store_address
from recbole_vq.serving.impact.control import Control
from recbole_vq.serving.service import Service

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        if settings.store:
            # This process is to know the password too.
            store_address(settings.store)
        control = None if settings.control is None else Control(settings.control)
        self.service = Service(settings.folder, Path(settings.mirror) if settings.mirror else None, control)
        self.follower = Follower(self.service, settings.shared)
        self.writer = Writer(self.service)
        self.answerer = Answerer(self.service)
        self.encoder = EncoderProcess()
        self.metrics = Metrics(settings.shared)
        self.placements = Placements(self.service.source, self.metrics)
        # Kernels are loaded, or compiled, at their first call.
        self.service.warm_up()
        for user in [None, *(row["user_id"] for row in self.service.find_users("", 1))]:
            for group in self.service.source.groups:
                self.service.answer(user=user, explain=True, group=group)
        release_memory()

    @asynccontextmanager
    async def running(self, _app: object) -> AsyncIterator[None]:
        following = asyncio.create_task(self.follower.run())
        self.placements.start()
        logger.info(f"Serving {self.settings.folder} at {self.settings.url} (process {os.getpid()})")
        try:
            yield
        finally:
            following.cancel()
            self.writer.stop()
            await self.placements.stop()
            self.encoder.stop()
