"""Sweep: coordinate descent on one quadratic per code, over bits or over real numbers.

DCF, DPR, DRMF and DiscreteMF differ only in the quadratics that they hand to it. Each is a sum over a few vectors, so
its matrix is never formed, and a sweep over f bits costs f for each vector and f^2 for the shared part.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.threads import over_rows


class Quadratics(NamedTuple):
    """For each of R codes x: x'Hx - 2 linear.x, with H = scale * shared + ridge * I + sum_e w_e v_e v_e'.

    The e are the stored entries of the code's row in `weights`, which may repeat a column.
    """

    weights: sp.csr_matrix  # [R, V]: w_e, in the column of v_e
    vectors: np.ndarray  # [V, f]
    linear: np.ndarray  # [R, f]
    ridge: np.ndarray | float = 0.0  # [R]; a constant on bits
    shared: np.ndarray | None = None  # [f, f]
    scale: np.ndarray | float = 1.0  # [R]
    subtracted: np.ndarray | None = None  # [entries]: v_e is the column's vector less this one
    logistic: bool = False  # add `curvature(v_e.x)` to w_e, anew whenever x changes


def sweep(codes: np.ndarray, problem: Quadratics, *, binary: bool, sweeps: int) -> None:
    """Lower the quadratic of each of the float32 `codes` [R, f] in place, one coordinate after another.

    A coordinate becomes the best real number or, if `binary`, the better of -1 and +1, where a tie keeps its sign.
    Stops after `sweeps` passes over a code, or after one that changes nothing.
    """
    rows = len(codes)
    shared = np.zeros((0, 0)) if problem.shared is None else problem.shared
    subtracted = np.zeros(0) if problem.subtracted is None else problem.subtracted
    entries = *_entries(problem.weights), subtracted.astype(np.int64)
    ridge, scale = (np.full(rows, value, dtype=np.float64) for value in (problem.ridge, problem.scale))
    vectors, linear, shared = map(_dense, (problem.vectors, problem.linear, shared))
    over_rows(
        _sweep_rows, rows, codes, entries, vectors, linear, ridge, shared, scale, problem.logistic, binary, sweeps
    )


def sweep_in_turn(codes: np.ndarray, problem: Quadratics, partners: np.ndarray, *, binary: bool, sweeps: int) -> None:
    """As `sweep`, for codes that meet in pairs: entry e's term is w_e (v_e.(x - codes[partners[e]]))^2.

    Each code sees the new values of those before it, so this takes one thread.
    Only the weights, vectors, linear part and ridge of `problem` count.
    """
    entries = *_entries(problem.weights), partners.astype(np.int64)
    ridge = np.full(len(codes), problem.ridge, dtype=np.float64)
    _sweep_pairs(codes, entries, _dense(problem.vectors), _dense(problem.linear), ridge, binary, sweeps)


@kernel
def curvature(margins: np.ndarray) -> np.ndarray:
    """Jaakkola and Jordan's c: log(1 + e^s) is at most c s^2 + s/2 + a constant, with equality at the margin."""
    out = np.empty_like(margins)
    for e in range(len(margins)):
        size = abs(margins[e])
        fading = np.exp(-size)
        out[e] = (1 - fading) / ((1 + fading) * 4 * size) if size > 1e-3 else 0.125
    return out


def _entries(weights: sp.csr_matrix) -> tuple[np.ndarray, ...]:
    return weights.indptr.astype(np.int64), weights.indices.astype(np.int64), _dense(weights.data)


def _dense(values: np.ndarray) -> np.ndarray:
    """One type and layout, so that the kernels are compiled once."""
    return np.ascontiguousarray(values, dtype=np.float64)


@kernel
def _sweep_rows(
    start: int,
    stop: int,
    codes: np.ndarray,
    entries: tuple,
    vectors: np.ndarray,
    linear: np.ndarray,
    ridge: np.ndarray,
    shared: np.ndarray,
    scale: np.ndarray,
    logistic: bool,
    binary: bool,
    sweeps: int,
) -> None:
    indptr, indices, weights, subtracted = entries
    for row in range(start, stop):
        first = indptr[row]
        last = indptr[row + 1]
        terms = _gather(vectors, indices[first:last])
        if len(subtracted):
            for e in range(first, last):
                for k in range(len(terms)):
                    terms[k, e - first] -= vectors[subtracted[e], k]
        own = weights[first:last]
        _descend(codes[row], terms, own, linear[row], ridge[row], shared, scale[row], logistic, binary, sweeps)


@kernel
def _sweep_pairs(
    codes: np.ndarray,
    entries: tuple,
    vectors: np.ndarray,
    linear: np.ndarray,
    ridge: np.ndarray,
    binary: bool,
    sweeps: int,
) -> None:
    indptr, indices, weights, partners = entries
    nothing = np.zeros((0, 0))
    for row in range(len(codes)):
        first = indptr[row]
        last = indptr[row + 1]
        pulled = linear[row].copy()
        for e in range(first, last):
            vector = vectors[indices[e]]
            pull = weights[e] * _dot(vector, codes[partners[e]])
            for k in range(len(pulled)):
                pulled[k] += pull * vector[k]
        terms = _gather(vectors, indices[first:last])
        _descend(codes[row], terms, weights[first:last], pulled, ridge[row], nothing, 0.0, False, binary, sweeps)


@kernel
def _gather(vectors: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """[f, entries], so that the loops of one coordinate run along memory."""
    terms = np.empty((vectors.shape[1], len(ids)))
    for e in range(len(ids)):
        for k in range(len(terms)):
            terms[k, e] = vectors[ids[e], k]
    return terms


@kernel(fastmath=True)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@kernel(fastmath=True)
def _descend(
    code: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    linear: np.ndarray,
    ridge: float,
    shared: np.ndarray,
    scale: float,
    logistic: bool,
    binary: bool,
    sweeps: int,
) -> None:
    bits, count = terms.shape
    products = np.zeros(count)  # each v_e.x
    for k in range(bits):
        for e in range(count):
            products[e] += code[k] * terms[k, e]
    current = weights.copy()
    stale = logistic
    for _ in range(sweeps):
        changed = False
        for k in range(bits):
            if stale:
                bounds = curvature(products)
                for e in range(count):
                    current[e] = weights[e] + bounds[e]
            old = code[k]
            pull = linear[k]
            diagonal = ridge
            for e in range(count):
                weighted = current[e] * terms[k, e]
                pull -= weighted * (products[e] - old * terms[k, e])
                diagonal += weighted * terms[k, e]
            if len(shared):
                pull -= scale * (_dot(shared[k], code) - shared[k, k] * old)
                diagonal += scale * shared[k, k]
            if binary:
                code[k] = 1 if (pull if pull != 0 else old) >= 0 else -1
            elif diagonal > 0:
                code[k] = pull / diagonal
            step = np.float64(code[k]) - old
            stale = logistic and step != 0
            if step != 0:
                changed = True
                for e in range(count):
                    products[e] += step * terms[k, e]
        if not changed:
            break
