"""A place for numba to keep compiled kernels."""

import atexit
import logging
import os
import shutil
import tempfile

import numba

logger = logging.getLogger(__name__)


def ensure_cache_folder() -> None:
    """numba refuses `cache=True` at import if it can write neither beside the source nor in the home folder."""
    try:
        numba.njit(cache=True)(_probe)
    except RuntimeError:
        # A private folder, since numba runs the code that it finds there.
        folder = tempfile.mkdtemp(prefix="recbole-vq-kernels-")
        atexit.register(_remove, folder, os.getpid())
        numba.config.CACHE_DIR = folder  # type: ignore[attr-defined]
        logger.warning("Compiled kernels cannot be kept for the next run. Set NUMBA_CACHE_DIR to a writable folder.")


def _probe() -> None:
    """Never compiled: numba looks for the folder as soon as a function is decorated."""


def _remove(folder: str, maker: int) -> None:
    if os.getpid() == maker:  # a forked worker may end first
        shutil.rmtree(folder, ignore_errors=True)
