"""Sums of one-byte table entries for a block of 64 codes: the inner loop of the search on item codes."""

from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from recbole_vq.search.nibble_sums import emit_nibble_sums
from recbole_vq.search.prefetch import emit_prefetch

LANES = 64
_RAISED = 0.5
_WIDE_SUM = "define <32 x i8> @sum(<32 x i8> %a, <32 x i8> %b) { %c = add <32 x i8> %a, %b\n ret <32 x i8> %c }"


@numba.njit(cache=True, nogil=True)
def round_up(table: np.ndarray, small: np.ndarray) -> tuple[np.float32, np.float32]:
    """Fill uint8 `small` for `byte_sums` from float32 `table`, both [D, 256].

    Returns a base and a step, such that base + step · `byte_sums` is at least the sum of the entries.
    """
    positions = len(table)
    nibbles: bool = _takes_nibbles()  # type: ignore[call-arg]
    levels = min(15 if nibbles else 255, 0xFFFF // positions)  # A sum has to fit in 16 bits.
    lows, reach, size = np.empty(positions), 0.0, 0.0
    for k in range(positions):
        low = high = table[k, 0]
        total = 0.0
        for entry in table[k]:
            low, high, total = min(low, entry), max(high, entry), total + entry
        # Few levels are better spent on the higher entries. Raising a low one only loosens the bound.
        lows[k] = low + _RAISED * (total / 256 - low) if nibbles else low
        reach, size = max(reach, high - lows[k]), size + max(high, -low)
    step = np.float32(max(reach / (levels - 0.01), 1e-30))
    small[:] = 0
    for k in range(positions):
        for code in range(256):
            level = int(max(np.ceil((table[k, code] - lows[k]) / step), 0.0))
            if nibbles:
                small[k, code >> 5 << 4 | code & 15] |= level << 4 * (code >> 4 & 1)
            else:
                small[k, code] = level
    # More than float32 can lose in the sums on either side.
    return np.float32(lows.sum() + size * (positions + 8) * 2.0**-21), step


@intrinsic
def byte_sums(typing_context: Any, table: Any, blocks: Any, block: Any, out: Any) -> Any:
    """out[j] = Σ_k the entry of `table` for blocks[block, k, j]. Callable from numba kernels only.

    table: uint8 [D, 256] from `round_up`, blocks: uint8 [blocks, D, 64], out: uint16 [64], all contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, blocks, out = (
            context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 1, 3)
        )
        instructions = _best_instructions(context)
        if instructions == "vbmi":
            _all_lanes_at_once(builder, table, blocks, arguments[2], out)
        elif instructions == "avx2":
            emit_nibble_sums(builder, table, blocks, arguments[2], out, LANES)
        else:
            context.compile_internal(builder, _lane_by_lane, signature, arguments)
        return context.get_dummy_value()

    return types.none(table, blocks, types.intp, out), generate


@intrinsic
def _takes_nibbles(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.boolean, _best_instructions(context) == "avx2")

    return types.boolean(), generate


def _best_instructions(context: Any) -> str | None:
    # numba keys its cache by these three, so one machine never runs what was compiled for another.
    triple, processor, features = context.codegen().magic_tuple()
    if "+avx512vbmi" in features.split(","):
        return "vbmi"
    # A processor's name alone can imply AVX2, so LLVM is asked what it makes of a sum of 32 bytes.
    machine = binding.Target.from_triple(triple).create_target_machine(processor, features)
    lines = machine.emit_assembly(binding.parse_assembly(_WIDE_SUM)).splitlines()
    return "avx2" if any("vpaddb" in line and "ymm" in line for line in lines) else None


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


def _all_lanes_at_once(builder: Any, table: Any, blocks: Any, block: Any, out: Any) -> None:
    """VPERMI2B looks 64 bytes up in a table of 128, so two of them and a code's top bit cover all 256 entries."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), LANES) for bits in (8, 16))
    permute = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(narrow, [narrow] * 3), "llvm.x86.avx512.vpermi2var.qi.512"
    )

    def address(array: Any, vector: Any) -> Any:
        return builder.gep(builder.bitcast(array.data, narrow.as_pointer()), [vector])

    def load(array: Any, vector: Any) -> Any:
        return builder.load(address(array, vector), align=1)

    positions = builder.extract_value(table.shape, 0)
    total = cgutils.alloca_once_value(builder, wide(None))
    with cgutils.for_range(builder, positions) as loop:
        place = builder.add(builder.mul(block, positions), loop.index)
        emit_prefetch(builder, address(blocks, place))
        codes = load(blocks, place)
        row = builder.mul(loop.index, positions.type(4))
        quarters = [load(table, builder.add(row, positions.type(quarter))) for quarter in range(4)]
        low, high = (builder.call(permute, [quarters[at], codes, quarters[at + 1]]) for at in (0, 2))
        entries = builder.select(builder.icmp_signed("<", codes, narrow(None)), high, low)
        builder.store(builder.add(builder.load(total), builder.zext(entries, wide)), total)
    builder.store(builder.load(total), builder.bitcast(out.data, wide.as_pointer()), align=1)
