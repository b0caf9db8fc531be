"""Having the threads of GNU OpenMP, which are torch's on Linux, sleep when they wait.

By default a thread spins for milliseconds at the end of each operation. If it shares a core with the thread that it
waits for, each of a training step's hundreds of operations takes that long.

OMP_WAIT_POLICY would prevent that, but is read only as torch loads, and for good. The manual of GOMP_SPINCOUNT gives
another way: with "more OpenMP threads than available CPUs", a thread spins only 100 times. So an idle team of threads
is a switch, which changes no setting and no result. Other OpenMP runtimes are left as they are.
"""

import threading

from threadpoolctl import ThreadpoolController


class OpenMP:
    """Each copy of GNU OpenMP that is loaded by now. `cores` is how many the process may run on."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        found = ThreadpoolController().select(prefix="libgomp").lib_controllers
        self._libraries = [controller.dynlib for controller in found]
        self._owner: threading.Thread | None = None
        self._made = threading.Event()
        self._released = threading.Event()

    def set_sleeping(self, sleeping: bool) -> None:
        if sleeping and self._owner is None:
            self._made.clear()
            self._released.clear()
            self._owner = threading.Thread(target=self._own_idle_teams, name="recbole-vq idle team", daemon=True)
            self._owner.start()
            self._made.wait()
        elif not sleeping and self._owner is not None:
            self._released.set()
            self._owner.join()
            self._owner = None

    def _own_idle_teams(self) -> None:
        """A team lasts as long as the thread that first ran a parallel region with it."""
        size = self._cores + 1
        try:
            for library in self._libraries:
                # This is what `#pragma omp parallel num_threads(size)` compiles to. The region itself does nothing.
                library.GOMP_parallel(library.omp_get_thread_num, None, size, 0)
        finally:
            self._made.set()
        self._released.wait()
