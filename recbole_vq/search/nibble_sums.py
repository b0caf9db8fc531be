"""`byte_sums` for AVX2, whose one look-up instruction reads a table of 16 bytes.

With four bits an entry, a position's 256 entries fit in eight such tables. A code's low four bits pick the byte, its
bit 4 the half of that byte, and its top three bits the table.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from recbole_vq.search.prefetch import emit_prefetch

_WIDTH = 32
_POSITIONS_PER_BYTE = 16  # The sum of this many entries still fits in a byte.
_BYTES, _WORDS = ir.VectorType(ir.IntType(8), _WIDTH), ir.VectorType(ir.IntType(16), _WIDTH)
_TABLE = ir.VectorType(ir.IntType(8), 16)


def emit_nibble_sums(builder: Any, table: Any, blocks: Any, block: Any, out: Any, lanes: int) -> None:
    """Generate the code for one block. `table`, `blocks` and `out` are numba's array structures."""
    positions = builder.extract_value(table.shape, 0)
    index, parts = positions.type, range(lanes // _WIDTH)
    totals = [cgutils.alloca_once_value(builder, _WORDS(None)) for _ in parts]
    with cgutils.for_range_slice(builder, index(0), positions, index(_POSITIONS_PER_BYTE)) as (first, _):
        end = builder.add(first, index(_POSITIONS_PER_BYTE))
        end = builder.select(builder.icmp_signed("<", end, positions), end, positions)
        sums = [cgutils.alloca_once_value(builder, _BYTES(None)) for _ in parts]
        with cgutils.for_range(builder, end, start=first) as loop:
            tables = _tables_of(builder, table, loop.index)
            row = builder.mul(builder.add(builder.mul(block, positions), loop.index), index(len(parts)))
            emit_prefetch(builder, _at(builder, blocks, _BYTES, row))
            for part in parts:
                codes = builder.load(_at(builder, blocks, _BYTES, builder.add(row, index(part))), align=1)
                builder.store(builder.add(builder.load(sums[part]), _entries(builder, tables, codes)), sums[part])
        for total, own in zip(totals, sums, strict=True):
            builder.store(builder.add(builder.load(total), builder.zext(builder.load(own), _WORDS)), total)
    for part in parts:
        builder.store(builder.load(totals[part]), _at(builder, out, _WORDS, index(part)), align=1)


def _at(builder: Any, array: Any, vector: ir.VectorType, place: Any) -> Any:
    return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [place])


def _tables_of(builder: Any, table: Any, position: Any) -> list[Any]:
    """Each twice over, since the two halves of a register look up apart."""
    twice = ir.VectorType(ir.IntType(32), _WIDTH)([*range(16)] * 2)
    row = builder.mul(position, position.type(16))
    places = (builder.add(row, position.type(number)) for number in range(8))
    loaded = [builder.load(_at(builder, table, _TABLE, place), align=1) for place in places]
    return [builder.shuffle_vector(each, each, twice) for each in loaded]


def _entries(builder: Any, tables: list[Any], codes: Any) -> Any:
    shuffle = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_BYTES, [_BYTES] * 2), "llvm.x86.avx2.pshuf.b"
    )
    blend = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_BYTES, [_BYTES] * 3), "llvm.x86.avx2.pblendvb"
    )
    pairs = ir.VectorType(ir.IntType(16), _WIDTH // 2)

    def shifted(values: Any, shift: Any, by: int) -> Any:
        """There is no shift of bytes. What a shift of pairs carries over lands in bits that nothing reads."""
        return builder.bitcast(shift(builder.bitcast(values, pairs), pairs([by] * pairs.count)), _BYTES)

    def by_bit(bit: int, clear: Any, set_: Any) -> Any:
        return builder.call(blend, [clear, set_, shifted(codes, builder.shl, 7 - bit)])

    # A shuffle gives zero wherever the top bit is set, which settles that bit with no blend.
    flipped = builder.xor(codes, _BYTES([0x80] * _WIDTH))
    found = [
        builder.or_(builder.call(shuffle, [low, codes]), builder.call(shuffle, [high, flipped]))
        for low, high in zip(tables[:4], tables[4:], strict=True)
    ]
    both = by_bit(6, by_bit(5, *found[:2]), by_bit(5, *found[2:]))
    return builder.and_(by_bit(4, both, shifted(both, builder.lshr, 4)), _BYTES([0x0F] * _WIDTH))
