"""What each of the server's processes does for itself."""

import ctypes
import gc
import multiprocessing
import os
import sys
import threading

from threadpoolctl import threadpool_limits

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def use_one_thread() -> None:
    """One list is too small to share out. The variables reach children, and libraries that are not yet loaded."""
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    threadpool_limits(1)


def release_memory() -> None:
    """After a load. An old model's parts refer to each other, and glibc keeps what is freed until it is asked."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def end_with_parent() -> None:
    """Otherwise a killed server's children would keep its port and their memory. A write is safe to interrupt."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
