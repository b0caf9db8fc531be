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
from recbole_vq.server.processes import release_memory
from recbole_vq.server.settings import ServerSettings
from recbole_vq.server.writing import Writer
from recbole_vq.serving.changes.joining import store_address
from recbole_vq.serving.service import Service

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        if settings.store:
            # This process is to know the password too.
            store_address(settings.store)
        self.service = Service(settings.folder, Path(settings.mirror) if settings.mirror else None)
        self.follower = Follower(self.service, settings.shared)
        self.writer = Writer(self.service)
        self.answerer = Answerer(self.service)
        self.encoder = EncoderProcess()
        self.metrics = Metrics(settings.shared)
        # Kernels are loaded, or compiled, at their first call.
        self.service.warm_up()
        for user in [None, *(row["user_id"] for row in self.service.find_users("", 1))]:
            self.service.answer(user=user, explain=True)
        release_memory()

    @asynccontextmanager
    async def running(self, _app: object) -> AsyncIterator[None]:
        following = asyncio.create_task(self.follower.run())
        logger.info(f"Serving {self.settings.folder} at {self.settings.url} (process {os.getpid()})")
        try:
            yield
        finally:
            following.cancel()
            self.writer.stop()
            self.encoder.stop()
