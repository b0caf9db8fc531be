import os
import subprocess
import sys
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


def test_every_kernel_imports_where_numba_has_no_cache_folder_and_nothing_is_left_behind(tmp_path):
    files = [path for path in PACKAGE.rglob("*.py") if "@numba.njit(cache=True" in path.read_text(encoding="utf-8")]
    modules = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in files]
    script = """
import importlib, sys, numba, numpy
for module in sys.argv[1:]:
    numba.config.CACHE_DIR = ""
    for name in [name for name in sys.modules if name.startswith("recbole_vq")]:
        del sys.modules[name]
    importlib.import_module(module)
from recbole_vq.kernels.bits import distance_to
print(distance_to(numpy.uint64([7]), numpy.uint64([[0]]), 0))
"""
    # File modes do not stop root, so numba is told to look in NUMBA_CACHE_DIR alone.
    environment = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script, *modules], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.stdout == "3\n", done.stderr
    assert "Set NUMBA_CACHE_DIR" in done.stderr
    assert not [*tmp_path.glob("recbole-vq-kernels-*")]


def test_kernels_import_no_torch_and_nn_holds_no_kernel():
    for folder, library in (("kernels", "torch"), ("nn", "numba")):
        for path in (PACKAGE / folder).glob("*.py"):
            text = path.read_text(encoding="utf-8")
            assert f"import {library}" not in text and f"from {library}" not in text, path
