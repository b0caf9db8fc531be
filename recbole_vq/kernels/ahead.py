"""Prefetching: asking for memory before it is needed, so that the waits for scattered rows overlap."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LINE = 64

_intrinsic: Any = intrinsic
"""Callers leave out the first argument, which numba's own annotations do not say."""


@_intrinsic
def ask_for_range(typing_context: Any, array: Any, start: Any, stop: Any) -> Any:
    """The entries of a contiguous array, counted flat. It is harmless beyond the array's ends. For kernels only."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        number = arguments[1].type
        first, end = (builder.ptrtoint(builder.gep(data, [place]), number) for place in arguments[1:])
        pointer = ir.IntType(8).as_pointer()
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range_slice(builder, builder.and_(first, number(-_LINE)), end, number(_LINE)) as (line, _):
            # For reading, into every cache, as data.
            builder.call(prefetch, [builder.inttoptr(line, pointer), flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp), generate
