"""`kernel`, the decorator of every compiled function, and the cache that keeps them between runs.

numba's own `cache=True` looks only at a function's own file, although the functions that it calls
and the constants that it reads are compiled into it. It also raises an error at a damaged file or
a full disk. So each kernel gets a subclass of numba's cache, and other packages' are left alone.
"""

import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any
from zlib import crc32

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

from recbole_vq.kernels.stamps import stamp_of

logger = logging.getLogger(__name__)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit`, cached and without the GIL. Write `@kernel`, or `@kernel(fastmath=True)`."""
    if function is None:
        return partial(kernel, **options)
    # The C wrapper is only for a function that is passed as a pointer, and takes time to compile.
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)  # type: ignore[call-overload]
    # numba raises this if it can write neither beside the source nor in the home folder.
    try:
        dispatcher._cache = _KernelCache(function)
    except RuntimeError:
        _warn_once()
    return dispatcher


def can_keep_kernels() -> bool:
    """Whether numba finds a folder to write this package's compiled kernels to."""
    try:
        FunctionCache(can_keep_kernels)
    except RuntimeError:
        return False
    return True


def awaits_compiling(dispatcher: Any) -> bool:
    """Whether this kernel can be kept on disk, and has not been yet."""
    cache = dispatcher._cache
    return isinstance(cache, _KernelCache) and not cache._cache_file._load_index()


class _KernelCache(FunctionCache):
    """One kernel's cache. What cannot be read is compiled again, and what cannot be written is not kept."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp_of(function))

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            _warn_once()


class _CheckedFiles(IndexDataCacheFile):
    """numba's index, and its data file for each signature, which here carries its own stamp and checksum.

    numba writes the index first and reuses the data files' names. After a failed write, or beside
    another process, a new index can thus name a file that holds an old kernel or another signature.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = dumps((self._source_stamp, key, data))
        super().save(key, (crc32(payload), payload))

    def load(self, key: Any) -> Any:
        # Unpickling damaged bytes can raise nearly any error.
        with suppress(Exception):
            if entry := super().load(key):
                return self._verified(key, *entry)
        return None

    def _verified(self, key: Any, checksum: int, payload: bytes) -> Any:
        if crc32(payload) != checksum:
            return None
        stamp, saved_key, data = pickle.loads(payload)
        if stamp != self._source_stamp or saved_key != key:
            return None
        return data

    def _load_index(self) -> dict[Any, str]:
        """A damaged index counts as empty, so that the next save replaces it."""
        with suppress(Exception):
            return super()._load_index()
        return {}


@cache
def _warn_once() -> None:
    logger.warning("Compiled kernels cannot be kept for the next run. Set NUMBA_CACHE_DIR to a writable folder.")
