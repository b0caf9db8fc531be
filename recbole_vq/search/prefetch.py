"""Asking for memory ahead of a scan. The processor's own guesses stop at the end of each page."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_AHEAD = 4096
_BYTE, _FLAG = ir.IntType(8), ir.IntType(32)


def emit_prefetch(builder: Any, address: Any) -> None:
    """Generate a request for the cache line a little past `address`. It is harmless beyond an array's end."""
    ahead = builder.gep(builder.bitcast(address, _BYTE.as_pointer()), [ir.IntType(64)(_AHEAD)])
    kind = ir.FunctionType(ir.VoidType(), [ahead.type, _FLAG, _FLAG, _FLAG])
    # For reading, into every cache, as data.
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [ahead, *map(_FLAG, (0, 3, 1))]
    )


@intrinsic
def prefetch(typing_context: Any, array: Any, place: Any) -> Any:
    """`emit_prefetch` for an entry of a contiguous array, counted flat. Callable from numba kernels only."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        emit_prefetch(builder, builder.gep(data, [arguments[1]]))
        return context.get_dummy_value()

    return types.none(array, types.intp), generate
