"""Running a comparison's unfinished runs, each in its own process."""

import logging
import multiprocessing
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import wait
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
from tqdm import tqdm

from recbole_vq.files import write_text
from recbole_vq.studies.comparison import worker
from recbole_vq.studies.comparison.classes import pack
from recbole_vq.studies.comparison.plan import Entry

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_NEWS = 60


class _Job(NamedTuple):
    entry: Entry
    process: Any
    started: float


def pending(entries: Sequence[Entry]) -> list[Entry]:
    """The runs that are unfinished or to be overwritten, each once.

    Every model's first seed comes first, which gives an early table and a good guess at the time left.
    """
    wanted: dict[Path, Entry] = {}
    for entry in entries:
        if entry.config["overwrite"] or not worker.is_finished(entry.folder):
            wanted.setdefault(entry.folder, entry)
    return sorted(wanted.values(), key=lambda entry: entry.config["seed"])


def run_all(entries: Sequence[Entry], jobs: int, *, after_each: Callable[[], object]) -> list[Path]:
    """Returns the folders of the runs that failed."""
    jobs = min(jobs, len(entries))
    # torch's count follows OMP_NUM_THREADS, which then holds for each run.
    threads = max(1, torch.get_num_threads() // (1 if os.environ.get("OMP_NUM_THREADS") else jobs))
    models = {entry.folder: pack(entry.model) for entry in entries}
    failed = set()
    context = _context()
    waiting = list(entries)
    running: dict[int, _Job] = {}
    durations: list[tuple[Entry, float]] = []
    for entry in entries:
        (entry.folder / worker.FAILURE).unlink(missing_ok=True)
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                entry = waiting.pop(0)
                entry.folder.mkdir(parents=True, exist_ok=True)
                logger.info("[%d/%d] %s", len(entries) - len(waiting), len(entries), entry)
                order = worker.Order(models[entry.folder], entry.config.settings, entry.folder, threads, jobs)
                process = context.Process(target=worker.work, args=(order, dict(os.environ)))
                with _without_main():
                    process.start()
                running[process.sentinel] = _Job(entry, process, time.monotonic())
            ended = wait(running, _SECONDS_BETWEEN_NEWS)
            for job in () if ended else running.values():
                logger.info("  %s: %s", job.entry, _latest_epoch(job.entry))
            for job in [running.pop(sentinel) for sentinel in [*running] if sentinel in ended]:
                job.process.join()
                seconds = time.monotonic() - job.started
                if job.process.exitcode == 0 and worker.is_finished(job.entry.folder):
                    durations.append((job.entry, seconds))
                    left = _seconds_left(durations, waiting, [*running.values()]) / jobs
                    outlook = f", about {tqdm.format_interval(left)} left" if waiting or running else ""
                    logger.info("  %s: done in %s%s", job.entry, tqdm.format_interval(seconds), outlook)
                else:
                    failed.add(job.entry.folder)
                    logger.warning("  %s: failed. %s", job.entry, _failure(job))
                after_each()
    finally:
        for job in running.values():
            job.process.terminate()
        for job in running.values():
            job.process.join(worker.GRACE_SECONDS)
            job.process.kill()
            job.process.join()
    return [entry.folder for entry in entries if entry.folder in failed]


def _context() -> Any:
    """A fork server imports RecBole once instead of once per run, and holds no data that a run would inherit."""
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver, resource_tracker

    # Building the first optimiser imports torch._dynamo, which would count as seconds of training.
    forkserver.set_forkserver_preload([worker.__name__, "torch._dynamo"])
    # Ctrl-C during those imports would print their traceback. Starting the tracker unblocks it, so that comes first.
    resource_tracker.ensure_running()
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    return multiprocessing.get_context("forkserver")


@contextmanager
def _without_main() -> Iterator[None]:
    """A new process runs its parent's script again, which would start the comparison again."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _failure(job: _Job) -> str:
    path = job.entry.folder / worker.FAILURE
    if not path.is_file():
        code = job.process.exitcode
        cause = f"was killed by signal {-code}, perhaps for lack of memory" if code < 0 else f"ended with status {code}"
        write_text(path, f"Its process {cause}.")
    return f"{path.read_text(encoding='utf-8')} See {job.entry.folder / worker.CONSOLE}"


def _seconds_left(durations: list[tuple[Entry, float]], waiting: list[Entry], running: list[_Job]) -> float:
    def expected(entry: Entry) -> float:
        alike = [took for other, took in durations if (other.protocol, other.label) == (entry.protocol, entry.label)]
        return statistics.mean(alike or [took for _, took in durations])

    begun = (max(0, expected(job.entry) - (time.monotonic() - job.started)) for job in running)
    return sum(map(expected, waiting)) + sum(begun)


def _latest_epoch(entry: Entry) -> str:
    log = entry.folder / "log.txt"
    lines = log.read_text(encoding="utf-8", errors="replace").splitlines() if log.is_file() else []
    return next((line[line.index("Epoch ") :] for line in reversed(lines) if "Epoch " in line), "starting")
