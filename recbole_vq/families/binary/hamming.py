"""Hamming distances and ranks, straight from packed codes (uint8 [n, f/8]).

Ranking holds one row of distances per thread, never a queries x items matrix.
"""

import numpy as np

from recbole_vq.codes.bits import as_planes, as_words
from recbole_vq.families.binary.kernels.bits import distance_to, scan
from recbole_vq.families.search.ranks import UNRANKED
from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.threads import over_rows

Lists = tuple[np.ndarray, np.ndarray]
"""A list of item ids per query, as the `indptr` and `indices` of a CSR matrix."""

_FAR = np.iinfo(np.int16).max


def distances(queries: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The number of differing bits between each query [q, f/8] and each item [n, f/8], as int16 [q, n]."""
    _check_codes(queries, items)
    return distances_to_planes(as_words(queries), as_planes(items))


def distances_to_planes(words: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """`distances`, from queries `as_words` to items `as_planes`."""
    out = np.empty((len(words), planes.shape[1]), dtype=np.int16)
    over_rows(_distances, len(words), words, planes, out)
    return out


def scores(queries: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The share of equal bits, 1/2 + b.d / 2f, as float32 [q, n]."""
    return equal_shares(distances(queries, items), 8 * items.shape[1])


def equal_shares(distances: np.ndarray, bits: int) -> np.ndarray:
    """float32 scores, from int16 distances between codes of `bits` bits."""
    return 1 - distances / np.float32(bits)


def rank_counts(
    queries: np.ndarray,
    items: np.ndarray,
    targets: Lists,
    *,
    hidden: Lists | None = None,
    candidates: Lists | None = None,
    first_item: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Where each query's targets rank: how many rivals are strictly closer, and how many are as close.

    A query's rivals are its `candidates` (distinct, its targets among them) or else all items from `first_item` on,
    less those `hidden` from it. Returns int64 `above` and `tied`, aligned with the targets' indices. A target counts
    among its own ties. One that is no rival cannot be found: it gets `above = UNRANKED` and `tied = 1`.
    """
    _check_codes(queries, items)
    nothing = np.zeros(len(queries) + 1, dtype=np.int64), np.zeros(0, dtype=np.int64)
    lists = [_checked(each or nothing, len(queries), len(items)) for each in (targets, hidden, candidates)]
    above, tied = np.empty((2, len(targets[1])), dtype=np.int64)
    rank = _rank_in_catalogue if candidates is None else _rank_in_candidates
    rivals = first_item if candidates is None else lists[2]
    over_rows(rank, len(queries), as_words(queries), as_planes(items), lists[0], lists[1], rivals, above, tied)
    return above, tied


def _check_codes(queries: np.ndarray, items: np.ndarray) -> None:
    if not (queries.dtype == items.dtype == np.uint8 and queries.ndim == 2 and queries.shape[1:] == items.shape[1:]):
        raise ValueError(
            f"Expected two uint8 matrices of one width, got {queries.dtype} {queries.shape} and "
            f"{items.dtype} {items.shape}. Pack codes with recbole_vq.codes.bits.pack."
        )


def _checked(lists: Lists, n_queries: int, n_items: int) -> Lists:
    # The kernels check no bounds.
    indptr, indices = (np.ascontiguousarray(part, dtype=np.int64) for part in lists)
    if len(indptr) != n_queries + 1 or indptr[0] != 0 or indptr[-1] != len(indices) or (np.diff(indptr) < 0).any():
        raise ValueError(f"Expected CSR arrays with a row for each of the {n_queries} queries.")
    if len(indices) and not 0 <= indices.min() <= indices.max() < n_items:
        raise ValueError(f"Item ids must lie in [0, {n_items}).")
    return indptr, indices


@kernel
def _distances(start: int, stop: int, queries: np.ndarray, planes: np.ndarray, out: np.ndarray) -> None:
    for q in range(start, stop):
        scan(queries[q], planes, out[q])


@kernel
def _count(rivals: np.ndarray, own: np.int16) -> tuple[int, int]:
    if own == _FAR:
        return UNRANKED, 1
    above = tied = np.int32(0)
    for j in range(len(rivals)):
        above = np.int32(above + (rivals[j] < own))
        tied = np.int32(tied + (rivals[j] == own))
    return int(above), int(tied)


@kernel
def _rank_in_catalogue(
    start: int,
    stop: int,
    queries: np.ndarray,
    planes: np.ndarray,
    targets: Lists,
    hidden: Lists,
    first_item: int,
    above: np.ndarray,
    tied: np.ndarray,
) -> None:
    row = np.empty(planes.shape[1], dtype=np.int16)
    for q in range(start, stop):
        scan(queries[q], planes, row)
        row[:first_item] = _FAR
        for at in range(hidden[0][q], hidden[0][q + 1]):
            row[hidden[1][at]] = _FAR
        for at in range(targets[0][q], targets[0][q + 1]):
            above[at], tied[at] = _count(row, row[targets[1][at]])


@kernel
def _rank_in_candidates(
    start: int,
    stop: int,
    queries: np.ndarray,
    planes: np.ndarray,
    targets: Lists,
    hidden: Lists,
    candidates: Lists,
    above: np.ndarray,
    tied: np.ndarray,
) -> None:
    row = np.full(planes.shape[1], _FAR, dtype=np.int16)
    for q in range(start, stop):
        listed = candidates[1][candidates[0][q] : candidates[0][q + 1]]
        for item in listed:
            row[item] = distance_to(queries[q], planes, item)
        for at in range(hidden[0][q], hidden[0][q + 1]):
            row[hidden[1][at]] = _FAR
        rivals = row[listed]
        for at in range(targets[0][q], targets[0][q + 1]):
            above[at], tied[at] = _count(rivals, row[targets[1][at]])
        row[listed] = _FAR
