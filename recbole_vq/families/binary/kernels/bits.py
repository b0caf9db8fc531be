"""Hamming distances between codes held as machine words."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from recbole_vq.kernels.jit import kernel


def _popcount(typing_context: Any, word: Any) -> Any:
    """The number of set bits in a uint64, as one instruction. Callable from numba kernels only."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


popcount: Any = intrinsic(_popcount)


@kernel
def scan(query: np.ndarray, planes: np.ndarray, out: np.ndarray) -> None:
    """Fill int16 `out` [n] with the distances from `query` [w] to the codes of `planes` [w, n]."""
    out[:] = 0
    for w in range(len(query)):
        word = query[w]
        plane = planes[w]
        for j in range(len(out)):
            out[j] += popcount(word ^ plane[j])


@kernel(inline="always")
def distance_to(query: np.ndarray, planes: np.ndarray, code: int) -> int:
    """The distance from `query` [w] to one code of `planes` [w, n]."""
    total = 0
    for w in range(len(query)):
        total += popcount(query[w] ^ planes[w, code])
    return total
