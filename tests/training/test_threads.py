import os
import queue
import sys
import threading

import numba
import numpy as np
import psutil
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from recbole_vq.kernels import cores, watcher
from recbole_vq.kernels.openmp import OpenMP
from recbole_vq.kernels.threads import thread_count
from recbole_vq.plugin.training import threads
from recbole_vq.plugin.training.processes import shared_job
from recbole_vq.plugin.training.threads import sharing_cores


class Machine:
    """Four cores, whose load the test sets for each of the watcher's readings."""

    cores = {0, 1, 2, 3}

    def __init__(self):
        self.quota = 4
        self.sleeping = None
        self._loads = queue.Queue()
        self._asking = threading.Semaphore(0)

    def of_others(self):
        self._asking.release()
        return self._loads.get(timeout=30)

    def set_sleeping(self, sleeping):
        self.sleeping = sleeping

    def read(self, *loads):
        """Returns once the watcher has acted on them, and asks for the next."""
        for load in loads:
            assert self._asking.acquire(timeout=30)
            self._loads.put(load)
        assert self._asking.acquire(timeout=30)
        self._asking.release()

    def stop(self, thread):
        thread._stopping.set()
        self._loads.put(0.0)
        thread.join()


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 4)
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    for module in (cores, watcher, threads):
        monkeypatch.setattr(module, "usable_cores", lambda: machine.quota)
    monkeypatch.setattr(watcher, "_SECONDS_PER_READING", 0)
    monkeypatch.setattr(watcher, "Load", lambda: machine)
    monkeypatch.setattr(watcher, "OpenMP", lambda cores: machine)
    monkeypatch.setattr(watcher._Watcher, "stop", lambda thread: machine.stop(thread))
    usual = torch.get_num_threads()
    torch.set_num_threads(4)
    yield machine
    torch.set_num_threads(usual)


def test_kernels_follow_the_free_cores_while_torch_keeps_its_number_and_sleeps(machine):
    with sharing_cores():
        for loads, free, sleeping in [([0.1] * 5, 4, False), ([1.0], 3, True), ([4.0], 1, True), ([0.0], 4, True)]:
            machine.read(*loads)
            assert (thread_count(), machine.sleeping, torch.get_num_threads()) == (free, sleeping, 4)
    assert machine.sleeping is False


@pytest.mark.parametrize(("reproducible", "expected"), [(True, 4), (False, 2)])
def test_torch_follows_the_free_cores_only_if_the_run_need_not_be_reproducible(machine, reproducible, expected):
    with sharing_cores():
        machine.read(2.0)
        with sharing_cores(reproducible=reproducible):
            assert torch.get_num_threads() == expected
        assert torch.get_num_threads() == 4


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.parametrize(
    ("callers", "quota", "asked", "expected"), [(3, 2, "", 2), (3, 1, "", 1), (1, 2, "", 1), (3, 2, "3", 3)]
)
def test_a_job_keeps_to_the_quota_and_puts_the_callers_numbers_back(
    machine, monkeypatch, callers, quota, asked, expected
):
    @shared_job
    def failing_job():
        raise KeyError(torch.get_num_threads(), max(blas_threads(), default=expected))

    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    machine.quota = quota
    torch.set_num_threads(callers)
    with threadpool_limits(callers, "blas"):
        before = blas_threads()
        with pytest.raises(KeyError) as failure:
            failing_job()
        assert failure.value.args == (expected, min(expected, max(before, default=expected)))
        assert (torch.get_num_threads(), blas_threads()) == (callers, before)


def test_the_load_of_others_leaves_out_our_own_and_that_of_other_cores(monkeypatch):
    monkeypatch.setattr(watcher, "_allowed_cores", lambda: {1, 2, 3})
    monkeypatch.setattr(psutil, "cpu_percent", lambda percpu: [100.0, 100.0, 100.0, 50.0])
    clocks = {"perf_counter": iter([10.0, 12.0]).__next__, "process_time": iter([5.0, 8.0]).__next__}
    monkeypatch.setattr(watcher, "time", type("Clocks", (), clocks))
    assert watcher.Load().of_others() == 1.0


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere, torch has another OpenMP.")
def test_sleeping_adds_more_threads_than_cores_and_changes_no_gradient():
    def gradient():
        norm = torch.nn.LayerNorm(64)
        norm(inputs).square().sum().backward()
        return norm.weight.grad

    def native_threads():
        return {thread.id for thread in psutil.Process().threads()}

    inputs = torch.from_numpy(np.random.default_rng(0).standard_normal((4096, 64), dtype=np.float32))
    usual = torch.get_num_threads()
    torch.set_num_threads(2)
    openmp = OpenMP(os.cpu_count())
    try:
        spinning = gradient()
        before = native_threads()
        openmp.set_sleeping(True)
        assert len(native_threads() - before) > os.cpu_count()
        assert torch.equal(gradient(), spinning)
    finally:
        openmp.set_sleeping(False)
        torch.set_num_threads(usual)
    assert not any(thread.name.startswith("recbole-vq") for thread in threading.enumerate())
