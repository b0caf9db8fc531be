"""Sums of table entries for one code and many queries at once: the inner loop of scoring every item."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

GROUP = 16
"""Queries whose entries lie side by side, and fill one cache line."""


@intrinsic
def float_sums(typing_context: Any, tables: Any, codes: Any, lane: Any, out: Any) -> Any:
    """out[lane] = Σ_k tables[k, codes[lane, k]], in the order of k. Callable from numba kernels only.

    tables: float32 [D, 256, 16], codes: uint8 [lanes, D], out: float32 [lanes, 16], all contiguous. numba would keep
    the running sums in memory, where these stay in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        tables, codes, out = (
            context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 1, 3)
        )
        vector = ir.VectorType(ir.FloatType(), GROUP)
        lane = arguments[2]
        positions = builder.extract_value(codes.shape, 1)
        entries = builder.bitcast(tables.data, vector.as_pointer())
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, positions) as loop:
            code = builder.load(builder.gep(codes.data, [builder.add(builder.mul(lane, positions), loop.index)]))
            row = builder.add(builder.mul(loop.index, lane.type(256)), builder.zext(code, lane.type))
            entry = builder.load(builder.gep(entries, [row]), align=4)
            builder.store(builder.fadd(builder.load(total), entry), total)
        target = builder.gep(builder.bitcast(out.data, vector.as_pointer()), [lane])
        builder.store(builder.load(total), target, align=4)
        return context.get_dummy_value()

    return types.none(tables, codes, types.intp, out), generate
