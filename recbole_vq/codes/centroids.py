"""k-means in many narrow sub-spaces. A matrix product would spend its time on writing distances that nobody keeps.

columns: float32 [D, part, points], centroids: float32 [D, count, part], codes: uint8 [D, points].
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from recbole_vq.kernels.jit import kernel

_LANES = 32
_AT_ONCE = 2


@kernel
def assign(start: int, stop: int, columns: np.ndarray, centroids: np.ndarray, codes: np.ndarray) -> None:
    """Name each point's nearest centroid, and the first among equals."""
    _, count, part = centroids.shape
    terms = np.empty((count + -count % _AT_ONCE, part + 1), dtype=np.float32)
    tile = np.empty((part, _LANES), dtype=np.float32)
    nearest = np.empty(_LANES, dtype=np.int32)
    for position in range(start, stop):
        for code in range(len(terms)):
            terms[code, part] = 0
            for axis in range(part):
                value = centroids[position, min(code, count - 1), axis]
                terms[code, axis] = -2 * value
                terms[code, part] += value * value
        for first in range(0, columns.shape[2], _LANES):
            lanes = min(_LANES, columns.shape[2] - first)
            for axis in range(part):
                values = columns[position, axis, first:]
                for lane in range(lanes):
                    tile[axis, lane] = values[lane]
            _lowest(terms, tile, nearest)  # type: ignore[call-arg]
            for lane in range(lanes):
                codes[position, first + lane] = nearest[lane]


@kernel
def sum_by_code(columns: np.ndarray, codes: np.ndarray, sums: np.ndarray) -> None:
    """Add each point to `sums` [D, count, part + 1], whose last entry counts them."""
    positions, part, points = columns.shape
    for position in range(positions):
        for point in range(points):
            code = codes[position, point]
            for axis in range(part):
                sums[position, code, axis] += columns[position, axis, point]
            sums[position, code, part] += 1


@intrinsic
def _lowest(typing_context: Any, terms: Any, tile: Any, out: Any) -> Any:
    """out[lane] = the first row with the lowest terms[row, :-1] @ tile[:, lane] + terms[row, -1].

    numba would keep the running sums in memory, where these stay in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms, tile, out = (context.make_array(signature.args[at])(context, builder, arguments[at]) for at in range(3))
        floats = ir.VectorType(ir.FloatType(), _LANES)
        integers = ir.VectorType(ir.IntType(32), _LANES)
        rows, width = cgutils.unpack_tuple(builder, terms.shape)
        part = builder.extract_value(tile.shape, 0)
        index = rows.type

        def spread(value: Any, vector: ir.VectorType) -> Any:
            first = builder.insert_element(vector(None), value, index(0))
            return builder.shuffle_vector(first, first, integers(None))

        def term(row: Any, column: Any) -> Any:
            return spread(builder.load(builder.gep(terms.data, [builder.add(builder.mul(row, width), column)])), floats)

        lowest = cgutils.alloca_once_value(builder, floats([float("inf")] * _LANES))
        found = cgutils.alloca_once_value(builder, integers(None))
        with cgutils.for_range_slice(builder, index(0), rows, index(_AT_ONCE)) as (first, _):
            group = [builder.add(first, index(member)) for member in range(_AT_ONCE)]
            sums = [cgutils.alloca_once_value(builder, term(row, part)) for row in group]
            with cgutils.for_range(builder, part) as loop:
                values = builder.load(
                    builder.gep(builder.bitcast(tile.data, floats.as_pointer()), [loop.index]), align=4
                )
                for row, total in zip(group, sums, strict=True):
                    product = builder.fmul(values, term(row, loop.index), flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
            for row, total in zip(group, sums, strict=True):
                lower = builder.fcmp_ordered("<", builder.load(total), builder.load(lowest))
                builder.store(builder.select(lower, builder.load(total), builder.load(lowest)), lowest)
                number = spread(builder.trunc(row, integers.element), integers)
                builder.store(builder.select(lower, number, builder.load(found)), found)
        builder.store(builder.load(found), builder.bitcast(out.data, integers.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(terms, tile, out), generate
