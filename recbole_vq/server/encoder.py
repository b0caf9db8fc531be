"""The text encoder in processes of its own: importing torch would stall a worker, and stay in its memory."""

import asyncio
import multiprocessing
import signal
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from recbole_vq.corpus.readers.text import tidy
from recbole_vq.errors import RecboleVQError
from recbole_vq.server.errors import Refusal
from recbole_vq.server.limits import MAX_WAITING_SEARCHES
from recbole_vq.server.processes import end_with_parent
from recbole_vq.serving.search.query import REMEMBERED_QUERIES, SearchQuery, encoded_query

if TYPE_CHECKING:
    from recbole_vq.codes.text import TextEncoder

IDLE_SECONDS = 300

Result = TypeVar("Result")


class EncoderProcess:
    """One process reads items, and ends when idle. Another reads queries, and stays, since visitors wait."""

    def __init__(self) -> None:
        self._for_items = _Process("no item was changed")
        self._for_queries = _Process("nothing was searched")
        self._idle: asyncio.TimerHandle | None = None
        self._turn = asyncio.Lock()
        self._queries: OrderedDict[tuple[TextEncoder, str], SearchQuery] = OrderedDict()
        self._waiting_queries = 0

    async def read_ahead(self, encoder: Mapping[str, Any], texts: Sequence[str]) -> None:
        """Leaves vectors in the encoder's cache, where `add_items` finds them without loading anything."""
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            try:
                await self._for_items.run(_encode, encoder, texts)
            finally:
                self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._for_items.stop)

    async def read_query(self, encoder: "TextEncoder", text: str) -> SearchQuery:
        """The latest are remembered, for their further pages and because many visitors type the same."""
        key = encoder, text
        if key not in self._queries:
            self._queries[key] = await self._new_query(encoder, text)
        self._queries.move_to_end(key)
        if len(self._queries) > REMEMBERED_QUERIES:
            self._queries.popitem(last=False)
        return self._queries[key]

    def stop(self) -> None:
        self._for_items.stop()
        self._for_queries.stop()

    async def _new_query(self, encoder: "TextEncoder", text: str) -> SearchQuery:
        if self._waiting_queries >= MAX_WAITING_SEARCHES:
            raise Refusal(503, "Too many searches are waiting for the text encoder. Send this again.")
        self._waiting_queries += 1
        try:
            return await self._for_queries.run(encoded_query, encoder, text)
        finally:
            self._waiting_queries -= 1


class _Process:
    """Starts at its first job, and again if it has died. `outcome` tells a caller what a failure means."""

    def __init__(self, outcome: str) -> None:
        self._outcome = outcome
        self._pool: ProcessPoolExecutor | None = None

    async def run(self, job: Callable[..., Result], *arguments: object) -> Result:
        if not self._pool:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_begin)
        pool = self._pool
        try:
            return await asyncio.get_running_loop().run_in_executor(pool, job, *arguments)
        except (BrokenExecutor, RecboleVQError) as error:
            if isinstance(error, BrokenExecutor) and pool is self._pool:
                self.stop()
            raise Refusal(503, f"The text encoder failed, and {self._outcome}. {error}") from error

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
