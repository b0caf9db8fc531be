"""OPQ (Ge et al., CVPR 2013) in a few passes.

The rotation starts from that paper's parametric solution. The rotation and k-means both creep towards their goal, so
each step here goes about twice as far as the usual one.
"""

import numpy as np

from recbole_vq.codes.centroids import assign, sum_by_code
from recbole_vq.kernels.threads import one_blas_thread, over_rows
from recbole_vq.progress import with_progress

_PASSES = 9
_TURNING_PASSES = 2
"""The first passes of k-means, each of which is followed by a turn of the rotation."""
_SETTLING_PASSES = 2
"""The last ones, which go no further than the means."""
_STRIDE = 1.8


def nearest_centroids(columns: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Codes [D, points] of uint8, for columns [D * part, points] and centroids [D, count, part]."""
    positions, _, part = centroids.shape
    columns = np.ascontiguousarray(columns, dtype=np.float32).reshape(positions, part, -1)
    codes = np.empty((positions, columns.shape[2]), dtype=np.uint8)
    grain = 1 + 4096 // (1 + columns.shape[2])
    over_rows(assign, positions, columns, np.array(centroids, dtype=np.float32, order="C"), codes, grain=grain)
    return codes


def fit_quickly(vectors: np.ndarray, positions: int, seed: int, *, rotating: bool) -> tuple[np.ndarray, np.ndarray]:
    """A rotation [width, width], and centroids [D, at most 256, part] for centred `vectors @ rotation`.

    A catalogue too small for 256 centroids gets fewer, at two items or more each.
    """
    items, width = vectors.shape
    count = 2 ** int(np.clip(items.bit_length() - 2, 0, 8))
    rotation = _principal_axes(vectors, positions) if rotating else np.eye(width, dtype=np.float32)
    columns = rotation.T @ vectors.T
    parts, random = columns.reshape(positions, -1, items), np.random.default_rng(seed)
    centroids = np.stack([part.T[random.choice(items, count, replace=False)] for part in parts])
    for step in with_progress(range(_PASSES), "Fitting the quantiser"):
        codes = nearest_centroids(columns, centroids)
        means = _means(parts, codes, count)
        if rotating and step < _TURNING_PASSES:
            turn = _best_turn(columns, codes, means)
            rotation = rotation @ turn @ turn
            np.matmul(rotation.T, vectors.T, out=columns)
            centroids = _means(parts, codes, count)
        elif step < _PASSES - _SETTLING_PASSES:
            centroids += _STRIDE * (means - centroids)
        else:
            centroids = means
    return rotation, centroids


def _means(parts: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    """The mean of each code's points. A code that has none takes one of the points that are served worst."""
    positions, part, _ = parts.shape
    sums = np.zeros((positions, count, part + 1))
    sum_by_code(parts, codes, sums)
    means, unused = (sums[..., :-1] / sums[..., -1:].clip(1)).astype(np.float32), sums[..., -1] == 0
    for position in np.flatnonzero(unused.any(1)):
        points = parts[position].T
        errors = np.square(points - means[position, codes[position]]).sum(1)
        # Equal points have equal errors, and one of them is enough.
        worst = np.unique(-errors, return_index=True)[1]
        means[position, unused[position]] = points[np.resize(worst, unused[position].sum())]
    return means


def _best_turn(columns: np.ndarray, codes: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The rotation that brings the points nearest to their centroids: the orthogonal Procrustes solution."""
    decoded = np.concatenate([own.T.take(chosen, axis=1) for own, chosen in zip(means, codes, strict=True)])
    products = columns @ decoded.T
    with one_blas_thread():
        left, _, right = np.linalg.svd(products)
    return left @ right


def _principal_axes(vectors: np.ndarray, positions: int) -> np.ndarray:
    """The rotation that is best for a centred Gaussian.

    It deals out the principal directions so that the positions' products of variances come out even.
    """
    products = (vectors.T @ vectors).astype(np.float64)
    with one_blas_thread():
        variances, directions = np.linalg.eigh(products)
    sizes = np.log(variances.clip(1e-12 * variances[-1] + 1e-30))
    totals, dealt = np.zeros(positions), []
    for hand in np.arange(len(sizes))[::-1].reshape(-1, positions):
        dealt.append(hand[totals.argsort(kind="stable").argsort()])
        totals += sizes[dealt[-1]]
    return directions[:, np.transpose(dealt).ravel()].astype(np.float32)
