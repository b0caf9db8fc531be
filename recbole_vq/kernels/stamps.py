"""A digest of all that can be compiled into a kernel, which tells whether its cached code is current.

A kernel reaches other code only through its module's globals. So the digest covers that module's
name, source and constants, and the same of each module of its package that it imports functions from.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np


class _Contents(NamedTuple):
    """The digest of one module, and the names of the modules of its package whose functions it can call."""

    digest: bytes
    callees: frozenset[str]


def stamp_of(function: Callable[..., object]) -> str:
    """Call it on import. A process can outlive an upgrade, after which the files no longer hold its code."""
    digests: dict[str, bytes] = {}
    waiting = {function.__module__}
    while waiting:
        name = waiting.pop()
        module = sys.modules[name]
        contents = _contents(module, id(module.__spec__))
        digests[name] = contents.digest
        waiting |= contents.callees - digests.keys()
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()


@cache
def _contents(module: ModuleType, spec: int) -> _Contents:
    """Read once for each time that the module is loaded, since a reload gives it another `spec`.

    A module with kernels is read at the first of them. Its imports are done by then, and its later
    constants follow from those and from its source.
    """
    digest = hashlib.sha256()
    if module.__file__:
        digest.update(Path(module.__file__).read_bytes())
    package = module.__name__.partition(".")[0]
    callees = set()
    for name, value in vars(module).items():
        if name.startswith("__"):
            continue
        digest.update(repr([*_as_constant(value)]).encode())
        home = _home_of(value)
        if home.partition(".")[0] == package:
            callees.add(home)
    return _Contents(digest.digest(), frozenset(callees))


def _as_constant(value: object) -> Iterator[object]:
    """What numba freezes of a global. An imported number does not say which module it came from."""
    if isinstance(value, int | float | complex | str | bytes | np.generic | None):
        yield value
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, tuple):
        for part in value:
            yield [*_as_constant(part)]
    elif isinstance(value, type) and issubclass(value, tuple):
        yield getattr(value, "_fields", ())


def _home_of(value: object) -> str:
    """The module that is, or that defines, a function, kernel or intrinsic. Kernels call no methods of ours."""
    if isinstance(value, ModuleType):
        return value.__name__
    if callable(value) and not isinstance(value, type):
        return getattr(value, "__module__", None) or ""
    return ""
