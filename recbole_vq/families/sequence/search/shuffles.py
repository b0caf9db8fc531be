"""Looking 64 codes up in one position's table, with each processor's own instruction.

Each function generates the code for it. `table` is a pointer to the table's bytes, and `codes` a vector of 64 bytes.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils


def by_vbmi(builder: Any, table: Any, codes: Any) -> Any:
    """VPERMI2B looks 64 bytes up in a table of 128, so two of them and a code's top bit cover all 256 entries."""
    quarters = _loaded(builder, table, 4, 64)
    low, high = (_call(builder, "x86.avx512.vpermi2var.qi.512", quarters[at], codes, quarters[at + 1]) for at in (0, 2))
    return builder.select(builder.icmp_signed("<", codes, codes.type(None)), high, low)


def by_neon(builder: Any, table: Any, codes: Any) -> Any:
    """TBL looks 16 bytes up in a table of 64, and gives zero for a code beyond it."""
    tables = _loaded(builder, table, 16, 16)
    parts = []
    for part in _split(builder, codes, 16):
        entries = part.type(None)
        for quarter in range(4):
            within = builder.xor(part, part.type([64 * quarter] * 16))
            found = _call(builder, "aarch64.neon.tbl4.v16i8", *tables[4 * quarter : 4 * quarter + 4], within)
            entries = builder.or_(entries, found)
        parts.append(entries)
    return _joined(builder, parts)


def by_avx2(builder: Any, table: Any, codes: Any) -> Any:
    """VPSHUFB reads a table of 16 bytes. With four bits an entry, the 256 entries fit in eight such tables.

    A code's low four bits pick the byte, its bit 4 the half of that byte, and its top three bits the table.
    """
    # Each twice over, since the two halves of a register look up apart.
    tables = [_joined(builder, [each, each]) for each in _loaded(builder, table, 8, 16)]
    return _joined(builder, [_nibbles(builder, tables, part) for part in _split(builder, codes, 32)])


def _nibbles(builder: Any, tables: list[Any], codes: Any) -> Any:
    pairs = ir.VectorType(ir.IntType(16), 16)

    def shifted(values: Any, shift: Any, by: int) -> Any:
        """There is no shift of bytes. What a shift of pairs carries over lands in bits that nothing reads."""
        return builder.bitcast(shift(builder.bitcast(values, pairs), pairs([by] * pairs.count)), codes.type)

    def by_bit(bit: int, clear: Any, set_: Any) -> Any:
        return _call(builder, "x86.avx2.pblendvb", clear, set_, shifted(codes, builder.shl, 7 - bit))

    # A shuffle gives zero wherever the top bit is set, which settles that bit with no blend.
    flipped = builder.xor(codes, codes.type([0x80] * 32))
    found = [
        builder.or_(_call(builder, "x86.avx2.pshuf.b", low, codes), _call(builder, "x86.avx2.pshuf.b", high, flipped))
        for low, high in zip(tables[:4], tables[4:], strict=True)
    ]
    both = by_bit(6, by_bit(5, *found[:2]), by_bit(5, *found[2:]))
    return builder.and_(by_bit(4, both, shifted(both, builder.lshr, 4)), codes.type([0x0F] * 32))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), vectors)


def _loaded(builder: Any, table: Any, count: int, width: int) -> list[Any]:
    vectors = builder.bitcast(table, ir.VectorType(ir.IntType(8), width).as_pointer())
    return [builder.load(builder.gep(vectors, [ir.IntType(32)(number)]), align=1) for number in range(count)]


def _split(builder: Any, vector: Any, width: int) -> list[Any]:
    return [
        _lanes(builder, vector, vector, range(first, first + width)) for first in range(0, vector.type.count, width)
    ]


def _joined(builder: Any, parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    left = _joined(builder, parts[: len(parts) // 2])
    right = _joined(builder, parts[len(parts) // 2 :])
    return _lanes(builder, left, right, range(2 * left.type.count))


def _lanes(builder: Any, left: Any, right: Any, lanes: range) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(lanes))([*lanes]))
