"""Tables of lists made on a Dask cluster, and handed back in order.

The model travels as worker plugins, which the scheduler also gives to a worker that joins or restarts later. So a
task depends on no other, and Dask can run it again anywhere.
"""

import logging
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker
from distributed.comm import CommClosedError

from recbole_vq.errors import RecboleVQError, SettingsError
from recbole_vq.serving.batches import Asked, Columns, made_here
from recbole_vq.serving.lists import ListMaker

logger = logging.getLogger(__name__)

_LISTS_PER_TASK, _ROWS_PER_TASK = 2**10, 2**18
_TASKS_PER_THREAD = 4
_TRIES_TO_SEND = 10
_SECONDS_BETWEEN_TRIES = 0.5
_BYTES_PER_PLUGIN = 2**26
"""Dask cannot send a plugin of 2 GB."""

_loading = threading.Lock()


def made_on_cluster(lists: ListMaker, asked: Asked, scheduler: str) -> Iterator[Columns]:
    """The rows of `made_here`. The address is checked at once, and used when the first table is asked for."""
    try:
        place = urlsplit(scheduler if "://" in scheduler else f"tcp://{scheduler}")
        is_address = bool(place.hostname and place.port)
    except (TypeError, ValueError, AttributeError):
        is_address = False
    if not is_address:
        raise SettingsError(f"scheduler cannot be {scheduler!r:.80}. Give its address, as in tcp://HOST:8786.")
    return _connected(lists, asked, scheduler)


def _connected(lists: ListMaker, asked: Asked, scheduler: str) -> Iterator[Columns]:
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(f"No Dask scheduler answers at {scheduler}: {error}. Check the address.") from error
    with client:
        try:
            yield from _in_order(client, _send(client, lists), lists.k, asked)
        except KilledWorker as error:
            raise RecboleVQError(
                "Worker after worker died on the same lists. Each needs the memory to hold the model: see their logs."
            ) from error
        except Exception as error:
            # A client that has lost its scheduler fails in a different way at each call.
            if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
                raise
            raise RecboleVQError(f"The Dask scheduler at {scheduler} was lost. Run the command again.") from error


def _send(client: Client, lists: ListMaker) -> list[str]:
    """Returns the plugins' names."""
    model, job = pickle.dumps(lists, pickle.HIGHEST_PROTOCOL), f"recbole-vq-{uuid.uuid4().hex}"
    starts = {f"{job}-{start}": start for start in range(0, len(model), _BYTES_PER_PLUGIN)}
    try:
        client.register_plugin(_Forgetting(job, client.id, [*starts]))
        for name, start in starts.items():
            _send_piece(client, name, model[start : start + _BYTES_PER_PLUGIN])
    except ImportError as error:
        raise SettingsError(
            f"The cluster cannot load the model: {error}. Install this release of recbole-vq on the scheduler and on "
            "every worker."
        ) from error
    return [*starts]


def _send_piece(client: Client, name: str, data: bytes) -> None:
    """Dask fails the whole broadcast if one worker dies during it. The scheduler soon forgets that worker."""
    for tries_left in reversed(range(_TRIES_TO_SEND)):
        try:
            client.register_plugin(_Piece(data), name=name)
            return
        except OSError:
            if not tries_left or client.status != "running":
                raise
            time.sleep(_SECONDS_BETWEEN_TRIES)


def _in_order(client: Client, pieces: list[str], k: int, asked: Asked) -> Iterator[Columns]:
    """A few tasks run ahead of the reader, and their tables wait on the workers."""
    if not client.nthreads():
        logger.warning("The cluster has no worker yet. Waiting for one.")
    # A score's last digit can depend on its batch, so the batches are those of one process.
    # Finding that out loads the model. With a task for each thread, the workers all do so at the same time.
    batch = client.gather([client.submit(_batch_size, pieces, pure=False) for _ in range(_threads(client))])[0]
    size = batch * max(1, min(_LISTS_PER_TASK, _ROWS_PER_TASK // k) // batch)
    ahead: deque[Any] = deque()
    for part in asked.parts(size):
        # As bytes, or Dask would search every request for tasks.
        ahead.append(client.submit(_table, pieces, pickle.dumps(part), pure=False))
        most = _TASKS_PER_THREAD * _threads(client)
        while len(ahead) >= most:
            yield ahead.popleft().result()
    while ahead:
        yield ahead.popleft().result()


def _threads(client: Client) -> int:
    return max(1, sum(client.nthreads().values()))


class _Piece(WorkerPlugin):
    """Part of a pickle. The first of a model's pieces keeps what they all make."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.lists: ListMaker | None = None


class _Forgetting(SchedulerPlugin):
    """Takes the model, with its users' events, off the cluster when its client leaves, even by a kill."""

    def __init__(self, name: str, client: str, pieces: list[str]) -> None:
        self.name, self._client, self._pieces = name, client, pieces

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            for piece in scheduler.worker_plugins.keys() & self._pieces:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, piece)
            scheduler.remove_plugin(self.name)


def _loaded(names: list[str]) -> ListMaker:
    """By the worker's first task, since a plugin's own `setup` would stop its heartbeat meanwhile."""
    pieces: list[Any] = [get_worker().plugins[name] for name in names]
    with _loading:
        if pieces[0].lists is None:
            pieces[0].lists = pickle.loads(b"".join(piece.data for piece in pieces))
            for piece in pieces:
                piece.data = b""
    return pieces[0].lists


def _batch_size(pieces: list[str]) -> int:
    lists = _loaded(pieces)
    with lists.served.lock:
        return lists.batch_size


def _table(pieces: list[str], asked: bytes) -> Columns:
    tables = [*made_here(_loaded(pieces), pickle.loads(asked))]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
