"""Making many lists on two threads. A third would only wait for the interpreter, which the counting kernels release."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from threadpoolctl import threadpool_limits

from recbole_vq.families.materials import Materials
from recbole_vq.kernels.threads import thread_count
from recbole_vq.store.log import EventLog

Worker = TypeVar("Worker")
Result = TypeVar("Result")

_FEWEST_LISTS, _MOST_EVENTS = 2000, 2_000_000
"""A second thread derives its own counts from the log, which takes time and memory."""
_BATCHES_AHEAD = 3


def for_each_thread(materials: Materials, lists: int) -> list[Materials]:
    """Scorers that are built from different ones share no scratch space. The log must not grow while they live."""
    log = materials.log
    if thread_count() < 2 or lists < _FEWEST_LISTS or len(log) > _MOST_EVENTS:
        return [materials]
    return [materials, replace(materials, log=log.view(EventLog.twin))]


def in_turns(
    workers: Sequence[Worker],
    batches: Iterable[slice],
    work: Callable[[Worker, slice], Result],
    collect: Callable[[Result], None],
) -> None:
    """Each of one or two workers has a thread. The caller's own collects the results, in the order of the batches."""
    if len(workers) == 1:
        for rows in batches:
            collect(work(workers[0], rows))
        return
    waiting: deque[Future[Result]] = deque()
    # The threads of BLAS spin between its calls, on the cores that ours need.
    with threadpool_limits(1), ThreadPoolExecutor(1) as even, ThreadPoolExecutor(1) as odd:
        for number, rows in enumerate(batches):
            turn = number % 2
            waiting.append((even, odd)[turn].submit(work, workers[turn], rows))
            if len(waiting) > _BATCHES_AHEAD:
                collect(waiting.popleft().result())
        for future in waiting:
            collect(future.result())
