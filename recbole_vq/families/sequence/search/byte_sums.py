"""Sums of one-byte table entries for a block of 64 codes: the inner loop of the search on item codes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from recbole_vq.families.sequence.search.shuffles import by_avx2, by_neon, by_vbmi
from recbole_vq.kernels.jit import kernel

LANES = 64
_NARROWING = 0.85
_NIBBLES_PER_BYTE = 17
"""The sum of this many entries of four bits still fits in a byte."""
_AHEAD = 4096
_BYTES, _WORDS = (ir.VectorType(ir.IntType(bits), LANES) for bits in (8, 16))
_WIDE_SUM = "define <32 x i8> @sum(<32 x i8> %a, <32 x i8> %b) { %c = add <32 x i8> %a, %b\n ret <32 x i8> %c }"


@kernel
def round_up(table: np.ndarray, small: np.ndarray, order: np.ndarray, bases: np.ndarray) -> np.float32:
    """Fill uint8 `small` for `byte_sums` from float32 `table`, both [D, 256], and `order` [D] and `bases` [D + 1].

    Returns a step. For any n, bases[n] + step · `byte_sums` over order[:n] is at least the sum of all D entries. The
    positions with the highest entries come first, so that those left unread can add little.
    """
    positions = len(table)
    nibbles: bool = _takes_nibbles()  # type: ignore[call-arg]
    levels = min(15 if nibbles else 255, 0xFFFF // positions)  # A sum has to fit in 16 bits.
    lows = np.empty(positions)
    highs = np.empty(positions)
    leads = np.empty(positions)
    reach = 0.0
    size = 0.0
    for k in range(positions):
        low = high = table[k, 0]
        total = 0.0
        for entry in table[k]:
            low = min(low, entry)
            high = max(high, entry)
            total = total + entry
        lows[k] = low
        highs[k] = high
        leads[k] = high - total / 256
        reach = max(reach, highs[k] - lows[k])
        size = size + max(high, -low)
        at = k
        while at and leads[order[at - 1]] < leads[k]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = k
    steps = levels - 0.01
    step = np.float32(max(_best_span(table, highs, reach, steps) / steps, 1e-30))
    for k in range(positions):
        lows[k] = max(lows[k], highs[k] - steps * step)
    # More than float32 can lose in the sums on either side.
    bases[0] = base = highs.sum() + size * (positions + 8) * 2.0**-21
    for read in range(positions):
        k = order[read]
        base += lows[k] - highs[k]
        bases[read + 1] = base
        for code in range(256):
            level = int(max(np.ceil((table[k, code] - lows[k]) / step), 0.0))
            if not nibbles:
                small[k, code] = level
            elif code & 16:
                small[k, code >> 5 << 4 | code & 15] |= level << 4
            else:
                small[k, code >> 5 << 4 | code & 15] = level
    return step


@kernel(fastmath={"reassoc"})
def _best_span(table: np.ndarray, highs: np.ndarray, reach: float, steps: float) -> float:
    """How far below each position's highest entry its levels go, for the tightest bound of an average code.

    An entry within the span gains half a step on average, and one below it is raised to the lowest level.
    """
    best = span = reach
    least = np.inf
    while True:
        excess = len(table) * span / steps / 2
        for k in range(len(table)):
            lowest = np.float32(highs[k] - span)
            raised = np.float32(0)
            for code in range(256):
                raised += max(lowest - table[k, code], np.float32(0))
            excess += float(raised) / 256
        if not excess < least:
            return best
        best = span
        least = excess
        span *= _NARROWING


@intrinsic
def byte_sums(
    typing_context: Any, table: Any, blocks: Any, block: Any, order: Any, start: Any, stop: Any, out: Any
) -> Any:
    """out[j] += Σ the entry of `table` for blocks[block, k, j], over k in order[start:stop]. For numba kernels only.

    table: uint8 [D, 256] from `round_up`, blocks: uint8 [blocks, D, 64], order: intp [D], out: uint16 [64], all
    contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if look_up := _best_look_up(context):
            values = [
                context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, arguments, strict=True)
            ]
            _all_lanes_at_once(builder, look_up, *values)
        else:
            context.compile_internal(builder, _lane_by_lane, signature, arguments)
        return context.get_dummy_value()

    return types.none(table, blocks, types.intp, order, types.intp, types.intp, out), generate


@intrinsic
def largest(typing_context: Any, sums: Any) -> Any:
    """Of uint16 [64]. A loop would be unrolled, and then compare one lane at a time."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        kind = ir.FunctionType(_WORDS.element, [_WORDS])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.umax.v{LANES}i16")
        return builder.call(reduce, [builder.load(builder.bitcast(data, _WORDS.as_pointer()), align=1)])

    return types.uint16(sums), generate


@intrinsic
def lanes_from(typing_context: Any, sums: Any, least: Any) -> Any:
    """A uint64 whose bit j is set if sums[j] ≥ least, for uint16 [64]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        sums = builder.load(builder.bitcast(data, _WORDS.as_pointer()), align=1)
        in_first_lane = builder.insert_element(_WORDS(None), arguments[1], ir.IntType(32)(0))
        least = builder.shuffle_vector(in_first_lane, in_first_lane, ir.VectorType(ir.IntType(32), LANES)(None))
        return builder.bitcast(builder.icmp_unsigned(">=", sums, least), ir.IntType(LANES))

    return types.uint64(sums, types.uint16), generate


@intrinsic
def _takes_nibbles(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.boolean, _best_look_up(context) is by_avx2)

    return types.boolean(), generate


def _best_look_up(context: Any) -> Callable[..., Any] | None:
    # numba keys its cache by these three, so one machine never runs what was compiled for another.
    triple, processor, features = context.codegen().magic_tuple()
    if triple.startswith(("aarch64-", "arm64-")):
        return by_neon
    if "+avx512vbmi" in features.split(","):
        return by_vbmi
    # A processor's name alone can imply AVX2, so LLVM is asked what it makes of a sum of 32 bytes.
    machine = binding.Target.from_triple(triple).create_target_machine(processor, features)
    lines = machine.emit_assembly(binding.parse_assembly(_WIDE_SUM)).splitlines()
    return by_avx2 if any("vpaddb" in line and "ymm" in line for line in lines) else None


def _lane_by_lane(
    table: np.ndarray, blocks: np.ndarray, block: int, order: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    # Four sums at a time, since a single one would spend more on counting the loop than on its look-ups.
    for lane in range(0, LANES, 4):
        first = out[lane]
        second = out[lane + 1]
        third = out[lane + 2]
        fourth = out[lane + 3]
        for at in range(np.uintp(start), np.uintp(stop)):
            k = np.uintp(order[at])
            first += table[k, blocks[block, k, lane]]
            second += table[k, blocks[block, k, lane + 1]]
            third += table[k, blocks[block, k, lane + 2]]
            fourth += table[k, blocks[block, k, lane + 3]]
        out[lane] = first
        out[lane + 1] = second
        out[lane + 2] = third
        out[lane + 3] = fourth


def _all_lanes_at_once(
    builder: Any, look_up: Any, table: Any, blocks: Any, block: Any, order: Any, start: Any, stop: Any, out: Any
) -> None:
    running, stretch = (_BYTES, _NIBBLES_PER_BYTE) if look_up is by_avx2 else (_WORDS, 2**16)
    index = block.type
    totals = builder.bitcast(out.data, _WORDS.as_pointer())
    positions = builder.extract_value(table.shape, 0)
    rows = builder.gep(builder.bitcast(blocks.data, _BYTES.as_pointer()), [builder.mul(block, positions)])
    with cgutils.for_range_slice(builder, start, stop, index(stretch)) as (first, _):
        end = builder.add(first, index(stretch))
        end = builder.select(builder.icmp_signed("<", end, stop), end, stop)
        sums = cgutils.alloca_once_value(builder, running(None))
        with cgutils.for_range(builder, end, start=first) as loop:
            position = builder.load(builder.gep(order.data, [loop.index]))
            # In the order of memory, not of reading, which would stop the processor from fetching ahead by itself.
            for line in (loop.index, builder.add(loop.index, builder.lshr(positions, index(1)))):
                _prefetch(builder, builder.gep(rows, [line]))
            own = builder.gep(table.data, [builder.mul(position, index(256))])
            entries = look_up(builder, own, builder.load(builder.gep(rows, [position]), align=1))
            builder.store(builder.add(builder.load(sums), builder.zext(entries, running)), sums)
        added = builder.add(builder.load(totals, align=1), builder.zext(builder.load(sums), _WORDS))
        builder.store(added, totals, align=1)


def _prefetch(builder: Any, address: Any) -> None:
    """Ask for memory a little past `address`, which is harmless beyond an array's end.

    The processor's own guesses stop at the end of each page.
    """
    flag = ir.IntType(32)
    ahead = builder.gep(builder.bitcast(address, cgutils.voidptr_t), [cgutils.intp_t(_AHEAD)])
    kind = ir.FunctionType(ir.VoidType(), [ahead.type, flag, flag, flag])
    # For reading, into every cache, as data.
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [ahead, *map(flag, (0, 3, 1))]
    )
