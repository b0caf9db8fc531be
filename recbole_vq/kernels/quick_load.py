"""Loading compiled kernels without setting up the compiler.

Before it looks in its cache, numba imports all that it could need to compile, SciPy's linear algebra included. That is
a third of the time of a cold `recommend`. Our compiled kernels need only its runtime, and on a miss the compiler sets
itself up anyway. It also lists the symbols of each kernel that it loads, which doubles the time and later serves only
functions that are recursive or passed as values. We have none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numba.core.caching import Cache
from numba.core.runtime import rtsys


@cache
def load_kernels_quickly() -> None:
    """Other packages' functions load as before, and so do ours under a numba that is built otherwise."""
    usual = Cache.load_overload

    def load_overload(self: Any, signature: Any, context: Any) -> Any:
        module = getattr(getattr(self, "_py_func", None), "__module__", None) or ""
        if module.startswith("recbole_vq."):
            try:
                rtsys.initialize(context)
                with _symbols_unlisted(context.codegen()._engine):
                    return self._load_overload(signature, context)
            except (AttributeError, TypeError, OSError):
                pass
        return usual(self, signature, context)

    Cache.load_overload = load_overload  # type: ignore[method-assign, assignment]


@contextmanager
def _symbols_unlisted(engine: Any) -> Iterator[None]:
    """What is looked up during a load is what was just loaded. numba's compiler lock is held meanwhile."""
    engine._load_defined_symbols, engine.is_symbol_defined = lambda module: None, lambda name: True
    try:
        yield
    finally:
        del engine._load_defined_symbols, engine.is_symbol_defined
