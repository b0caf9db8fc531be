"""torch's threads in training, on a machine that other processes may be using too."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from threadpoolctl import ThreadpoolController

from recbole_vq.kernels.cores import free_cores, usable_cores
from recbole_vq.kernels.threads import asked_threads, thread_count
from recbole_vq.kernels.watcher import watching_cores


@contextmanager
def sharing_cores(*, reproducible: bool = True) -> Iterator[None]:
    """Within this, torch and BLAS keep to the CPU quota, and torch's threads sleep among other processes.

    The number of threads decides the order of these libraries' sums, and so a result's last digits. So torch's
    follows the free cores only in a run that need not be `reproducible`. OMP_NUM_THREADS overrules both limits.
    No number is raised, and the caller's are put back.
    """
    with ExitStack() as stack:
        if not asked_threads():
            stack.enter_context(_torch_within(usable_cores() if reproducible else free_cores()))
            if usable_cores() < (os.cpu_count() or 1):
                stack.enter_context(_blas_within(usable_cores()))
        if max(torch.get_num_threads(), thread_count()) > 1:
            stack.enter_context(watching_cores(torch.get_num_threads()))
        yield


@contextmanager
def _torch_within(limit: int) -> Iterator[None]:
    callers = torch.get_num_threads()
    if callers <= limit:
        yield
        return
    torch.set_num_threads(limit)
    try:
        yield
    finally:
        torch.set_num_threads(callers)


@contextmanager
def _blas_within(limit: int) -> Iterator[None]:
    libraries = ThreadpoolController().select(user_api="blas")
    too_many = [library["filepath"] for library in libraries.info() if library["num_threads"] > limit]
    with libraries.select(filepath=too_many).limit(limits=limit):
        yield
