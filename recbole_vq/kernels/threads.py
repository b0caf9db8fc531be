"""Runs a numba kernel over shares of its rows, a thread to a share.

numba's own `parallel=True` is avoided: its OpenMP layer does not survive a fork, and its fallback layer aborts the
process when two threads call at once, as a web server's would.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba


def over_rows(kernel: Callable[..., None], rows: int, *arguments: Any, grain: int = 64) -> None:
    """Call `kernel(start, stop, *arguments)` on ranges that cover `rows`, none shorter than `grain`.

    The kernel must release the GIL and write only to its own rows, which also makes its result independent of the
    number of threads. `NUMBA_NUM_THREADS` sets that number.
    """
    threads = min(numba.config.NUMBA_NUM_THREADS, rows // grain)  # type: ignore[attr-defined]
    if threads <= 1:
        kernel(0, rows, *arguments)
        return
    bounds = [rows * share // threads for share in range(threads + 1)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(kernel, bounds[share], bounds[share + 1], *arguments) for share in range(1, threads)]
        kernel(0, bounds[1], *arguments)
        for other in others:
            other.result()
