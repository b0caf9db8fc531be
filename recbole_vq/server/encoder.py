"""The text encoder in a process of its own: importing torch would stall a worker, and stay in its memory."""

import asyncio
import multiprocessing
import signal
from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

from recbole_vq.corpus.readers.text import tidy
from recbole_vq.errors import RecboleVQError
from recbole_vq.server.errors import Refusal
from recbole_vq.server.processes import end_with_parent

IDLE_SECONDS = 300


class EncoderProcess:
    """Leaves vectors in the encoder's cache, where `add_items` finds them without loading anything."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._turn = asyncio.Lock()

    async def read_ahead(self, encoder: Mapping[str, Any], texts: Sequence[str]) -> None:
        loop = asyncio.get_running_loop()
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            if not self._pool:
                self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_begin)
            try:
                await loop.run_in_executor(self._pool, _encode, encoder, texts)
            except (BrokenExecutor, RecboleVQError) as error:
                self.stop()
                raise Refusal(503, f"The text encoder failed, and no item was changed. {error}") from error
            finally:
                self._idle = loop.call_later(IDLE_SECONDS, self.stop)

    def stop(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
        self._pool = None


def _begin() -> None:
    # Ctrl-C reaches every process of the terminal, and the worker ends this one in good order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent()


def _encode(encoder: Mapping[str, Any], texts: Sequence[str]) -> None:
    from recbole_vq.codes.text import TextEncoder

    if tidied := [*filter(None, map(tidy, texts))]:
        TextEncoder(**encoder).encode(tidied)
