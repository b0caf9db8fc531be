"""Loading compiled kernels without setting up the compiler.

Before it looks in its cache, numba imports all that it could need to compile, SciPy's linear algebra included. That is
a third of the time of a cold `recommend`. Our compiled kernels need only its runtime, and on a miss the compiler sets
itself up anyway. It also parses each kernel's bitcode and lists its symbols, which takes as long as the rest of a load,
and memory. The bitcode is needed only to compile a caller, and the list only for a function that is recursive or passed
as a value, of which we have none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from llvmlite import binding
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
                with _bitcode_put_off(context.codegen()):
                    return self._load_overload(signature, context)
            except (AttributeError, TypeError, OSError):
                pass
        return usual(self, signature, context)

    Cache.load_overload = load_overload  # type: ignore[method-assign, assignment]


@contextmanager
def _bitcode_put_off(codegen: Any) -> Iterator[None]:
    """numba's compiler lock is held meanwhile. Any symbol that is looked up is one that was just loaded."""
    usual, engine, nothing = codegen.unserialize_library, codegen._engine, binding.parse_assembly("").as_bitcode()

    def unserialize_library(state: tuple[str, str, Any]) -> Any:
        name, kind, data = state
        if kind != "object" or not hasattr(codegen._library_class, "_get_module_for_linking"):
            return usual(state)
        library = usual((name, kind, (data[0], nothing)))
        library._get_module_for_linking = cache(partial(binding.parse_bitcode, data[1]))
        return library

    codegen.unserialize_library, engine.is_symbol_defined = unserialize_library, lambda name: True
    try:
        yield
    finally:
        del codegen.unserialize_library, engine.is_symbol_defined
