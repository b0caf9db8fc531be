"""How a worker knows that another has just stored something that the list it is about to make should reflect."""

import mmap
import time
import zlib
from collections.abc import Iterable
from pathlib import Path

from recbole_vq.corpus.readers.ids import id_text

_FILE = "recent-writes"
_SLOTS = 2**15
_EVERYONE = _SLOTS


class RecentWrites:
    """When each user's events last changed, in memory that the workers share.

    Users who share a slot only cost each other a needless look at the folder. `time.monotonic` is one clock for all
    of a machine's processes.
    """

    def __init__(self, shared: Path) -> None:
        with (shared / _FILE).open("r+b") as file:
            self._times = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")

    @staticmethod
    def create(shared: Path) -> None:
        (shared / _FILE).write_bytes(bytes(8 * (_SLOTS + 1)))

    def mark(self, users: Iterable[object] | None) -> None:
        """None stands for a change to the items, which concerns every list."""
        for slot in [_EVERYONE] if users is None else map(_slot, users):
            self._times[slot] = time.monotonic()

    def latest(self, user: object | None) -> float:
        return max(self._times[_EVERYONE], 0.0 if user is None else self._times[_slot(user)])


def _slot(user: object) -> int:
    return zlib.crc32(id_text(user).removesuffix(".0").encode()) % _SLOTS
