import threading
from pathlib import Path

import numba
import pytest

import recbole_vq
from recbole_vq.kernels.threads import over_rows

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
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    together, ranges = threading.Barrier(shares, timeout=30), []
    over_rows(lambda start, stop: (together.wait(), ranges.append(range(start, stop))), 1000)
    assert len(ranges) == shares
    assert sorted(row for rows in ranges for row in rows) == [*range(1000)]


def test_kernels_import_no_torch_and_nn_holds_no_kernel():
    for folder, library in (("kernels", "torch"), ("nn", "numba")):
        for path in (PACKAGE / folder).glob("*.py"):
            text = path.read_text(encoding="utf-8")
            assert f"import {library}" not in text and f"from {library}" not in text, path
