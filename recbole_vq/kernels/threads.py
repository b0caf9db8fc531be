"""Work on several threads, for code that releases the GIL: kernels, BLAS and torch.

Jobs are dealt to the threads in turn and their results are collected in order, so no result depends on timing.
numba's own `parallel=True` is avoided: its OpenMP layer does not survive a fork, and its fallback layer aborts the
process when two threads call at once, as a web server's would.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import cycle
from typing import Any, TypeVar

import numba
from threadpoolctl import threadpool_limits

from recbole_vq.kernels.cores import free_cores

Worker = TypeVar("Worker")
Batch = TypeVar("Batch")
Result = TypeVar("Result")

_JOBS_PER_THREAD = 2
"""At most this many are under way or uncollected, which bounds the memory that results take."""


def thread_count() -> int:
    """`NUMBA_NUM_THREADS` if it is set, else the free cores, but no more than `OMP_NUM_THREADS`."""
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    if "NUMBA_NUM_THREADS" in os.environ:
        return threads
    threads = min(threads, asked_threads() or threads)
    if threads == 1:
        return 1
    return min(threads, free_cores())


def asked_threads() -> int | None:
    """`OMP_NUM_THREADS`, which torch obeys too."""
    # OpenMP takes a list, with a number for each level of nesting.
    first = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if not first.isdecimal():
        return None
    return int(first) or None


def one_blas_thread() -> AbstractContextManager[object]:
    """For a small decomposition, whose many short steps would each wait for a thread that has lost its core."""
    return threadpool_limits(1, "blas")


def over_rows(kernel: Callable[..., None], rows: int, *arguments: Any, grain: int = 64) -> None:
    """Call `kernel(start, stop, *arguments)` on ranges that cover `rows`, none shorter than `grain`.

    The kernel must release the GIL and write only to its own rows, which also makes its result independent of the
    number of threads.
    """
    threads = rows // grain
    if threads > 1:
        threads = min(threads, thread_count())
    if threads <= 1:
        kernel(0, rows, *arguments)
        return
    bounds = [rows * share // threads for share in range(threads + 1)]
    with _in_turns(threads - 1, _discard) as submit:
        for share in range(1, threads):
            submit(kernel, bounds[share], bounds[share + 1], *arguments)
        kernel(0, bounds[1], *arguments)


def over_batches(
    workers: Sequence[Worker],
    batches: Iterable[Batch],
    work: Callable[[Worker, Batch], Result],
    collect: Callable[[Result], None] | None = None,
) -> None:
    """Call `work(worker, batch)` for each batch, with the workers in turn. Each worker keeps to one thread.

    The caller's own thread passes the results to `collect`, in the order of the batches.
    """
    collect = collect or _discard
    if len(workers) == 1:
        for batch in batches:
            collect(work(workers[0], batch))
        return
    # The threads of BLAS spin between its calls, on the cores that ours need.
    with threadpool_limits(1), _in_turns(len(workers), collect) as submit:
        for batch, worker in zip(batches, cycle(workers)):
            submit(work, worker, batch)


@contextmanager
def _in_turns(threads: int, collect: Callable[[Any], None]) -> Iterator[Callable[..., None]]:
    """Gives `submit(job, *arguments)`, which runs a job on the next thread. A job's error reaches the caller."""
    waiting: deque[Future[Any]] = deque()
    with ExitStack() as stack:
        turns = cycle([stack.enter_context(ThreadPoolExecutor(1)) for _ in range(threads)])

        def submit(job: Callable[..., Any], *arguments: Any) -> None:
            waiting.append(next(turns).submit(job, *arguments))
            if len(waiting) >= _JOBS_PER_THREAD * threads:
                collect(waiting.popleft().result())

        yield submit
        for future in waiting:
            collect(future.result())


def _discard(result: object) -> None:
    pass
