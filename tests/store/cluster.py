"""One PostgreSQL cluster for all the tests of a process. They are skipped where there is none to start."""

import atexit
import os
import sys
from functools import cache
from importlib import import_module

import pytest
from manual import ROOT


def benchmark(name):
    """A script of benchmarks/, which finds the others beside it."""
    pytest.importorskip("psycopg")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [str(ROOT / "benchmarks"), *sys.path])
        return import_module(name)


@cache
def _cluster():
    module = benchmark("postgres_cluster")
    if os.name != "posix" or not module.programs():
        pytest.skip("needs PostgreSQL's server programs")
    cluster = module.Cluster()
    atexit.register(cluster.remove)
    return cluster


def running_cluster():
    cluster = _cluster()
    cluster.start()
    return cluster
