"""Sums of one-byte table entries for a block of 64 codes: the inner loop of the search on item codes."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64


@intrinsic
def byte_sums(typing_context: Any, table: Any, blocks: Any, block: Any, out: Any) -> Any:
    """out[j] = Σ_k table[k, blocks[block, k, j]]. Callable from numba kernels only, with contiguous arrays.

    table: uint8 [D, 256], blocks: uint8 [blocks, D, 64], out: uint16 [64].
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # numba keys its cache by these features, so one machine never runs what was compiled for another.
        if "+avx512vbmi" in context.codegen().magic_tuple()[2].split(","):
            _all_lanes_at_once(context, builder, signature, arguments)
        else:
            context.compile_internal(builder, _lane_by_lane, signature, arguments)
        return context.get_dummy_value()

    return types.none(table, blocks, types.intp, out), generate


def _lane_by_lane(table: np.ndarray, blocks: np.ndarray, block: int, out: np.ndarray) -> None:
    # Four sums at a time, since a single one would spend more on counting the loop than on its look-ups.
    for lane in range(0, LANES, 4):
        first = second = third = fourth = 0
        for k in range(len(table)):
            first += table[k, blocks[block, k, lane]]
            second += table[k, blocks[block, k, lane + 1]]
            third += table[k, blocks[block, k, lane + 2]]
            fourth += table[k, blocks[block, k, lane + 3]]
        out[lane], out[lane + 1], out[lane + 2], out[lane + 3] = first, second, third, fourth


def _all_lanes_at_once(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """VPERMI2B looks 64 bytes up in a table of 128, so two of them and a code's top bit cover all 256 entries."""
    table, blocks, out = (context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 1, 3))
    narrow, wide = (ir.VectorType(ir.IntType(bits), LANES) for bits in (8, 16))
    permute = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(narrow, [narrow] * 3), "llvm.x86.avx512.vpermi2var.qi.512"
    )

    def load(array: Any, vector: Any) -> Any:
        return builder.load(builder.gep(builder.bitcast(array.data, narrow.as_pointer()), [vector]), align=1)

    positions = builder.extract_value(table.shape, 0)
    total = cgutils.alloca_once_value(builder, wide(None))
    with cgutils.for_range(builder, positions) as loop:
        codes = load(blocks, builder.add(builder.mul(arguments[2], positions), loop.index))
        row = builder.mul(loop.index, positions.type(4))
        quarters = [load(table, builder.add(row, positions.type(quarter))) for quarter in range(4)]
        low, high = (builder.call(permute, [quarters[at], codes, quarters[at + 1]]) for at in (0, 2))
        entries = builder.select(builder.icmp_signed("<", codes, narrow(None)), high, low)
        builder.store(builder.add(builder.load(total), builder.zext(entries, wide)), total)
    builder.store(builder.load(total), builder.bitcast(out.data, wide.as_pointer()), align=1)
