import threading
from pathlib import Path

import numba
import pytest

import recbole_vq
from recbole_vq.kernels import cores
from recbole_vq.kernels.threads import over_batches, over_rows

PACKAGE = Path(recbole_vq.__file__).parent


@pytest.mark.parametrize(
    ("environment", "shares"),
    [
        ({}, 4),
        ({"OMP_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "2,1"}, 2),
        ({"OMP_NUM_THREADS": "64"}, 4),
        ({"OMP_NUM_THREADS": "0"}, 4),
        ({"OMP_NUM_THREADS": ""}, 4),
        ({"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "4"}, 4),
    ],
    ids=str,
)
def test_omp_num_threads_limits_the_kernels_unless_numba_has_its_own_number(monkeypatch, environment, shares):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 4)
    monkeypatch.setattr(cores, "usable_cores", lambda: 4)
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    together, ranges = threading.Barrier(shares, timeout=30), []
    over_rows(lambda start, stop: (together.wait(), ranges.append(range(start, stop))), 1000)
    assert len(ranges) == shares
    assert sorted(row for rows in ranges for row in rows) == [*range(1000)]


@pytest.mark.parametrize("names", ["a", "ab", "abc"])
def test_each_worker_keeps_to_one_thread_and_results_come_in_order(names):
    results = []
    over_batches(names, range(10), lambda name, batch: (batch, (name, threading.get_ident())), results.append)
    batches, workers = zip(*results, strict=True)
    assert batches == tuple(range(10))
    assert len({*workers}) == len({thread for _, thread in workers}) == len(names)


def test_workers_run_at_the_same_time():
    together = threading.Barrier(3, timeout=30)
    arrivals = []
    over_batches("abc", range(9), lambda name, batch: together.wait(), arrivals.append)
    assert sorted(arrivals) == sorted([0, 1, 2] * 3)


@pytest.mark.parametrize("failing", [0, 8])
def test_a_workers_error_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        over_batches("ab", range(9), lambda _, batch: 1 / (batch - failing))


def test_kernels_import_no_torch_and_nn_holds_no_kernel():
    for folder, library in (("kernels", "torch"), ("nn", "numba")):
        for path in (PACKAGE / folder).glob("*.py"):
            text = path.read_text(encoding="utf-8")
            assert f"import {library}" not in text and f"from {library}" not in text, path
