"""Runs a numba kernel over shares of its rows, a thread to a share.

numba's own `parallel=True` is avoided: its OpenMP layer does not survive a fork, and its fallback layer aborts the
process when two threads call at once, as a web server's would.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba


def thread_count() -> int:
    """`NUMBA_NUM_THREADS` if it is set, else the cores, but no more than `OMP_NUM_THREADS`, which torch obeys too."""
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    # OpenMP takes a list, with a number for each level of nesting.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if "NUMBA_NUM_THREADS" in os.environ or not limit.isdecimal() or not int(limit):
        return threads
    return min(threads, int(limit))


def over_rows(kernel: Callable[..., None], rows: int, *arguments: Any, grain: int = 64) -> None:
    """Call `kernel(start, stop, *arguments)` on ranges that cover `rows`, none shorter than `grain`.

    The kernel must release the GIL and write only to its own rows, which also makes its result independent of the
    number of threads.
    """
    threads = min(thread_count(), rows // grain)
    if threads <= 1:
        kernel(0, rows, *arguments)
        return
    bounds = [rows * share // threads for share in range(threads + 1)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(kernel, bounds[share], bounds[share + 1], *arguments) for share in range(1, threads)]
        kernel(0, bounds[1], *arguments)
        for other in others:
            other.result()
