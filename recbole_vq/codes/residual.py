"""Residual k-means: each level clusters what the levels before it have left of the vectors."""

import numpy as np

from recbole_vq.progress import with_progress

_WIDENINGS = 5
_PASSES_PER_WIDENING = 5


def residual_centroids(vectors: np.ndarray, levels: int, seed: int) -> np.ndarray:
    """[levels, at most 256, width]. A catalogue too small for 256 centroids gets fewer, at two items or more each."""
    residuals = np.array(vectors, dtype=np.float32, order="C")
    count = 2 ** int(np.clip(len(vectors).bit_length() - 2, 0, 8))
    centroids = []
    for level in with_progress(range(levels), "Fitting the quantiser"):
        centroids.append(_k_means(residuals, count, (seed + level) % 2**31))
        subtract_nearest(residuals, centroids[-1])
    return np.stack(centroids)


def subtract_nearest(residuals: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Take from each of `residuals` [points, width] its nearest centroid, and return those centroids' numbers."""
    nearest = (np.square(centroids).sum(1) - 2 * residuals @ centroids.T).argmin(1)
    residuals -= centroids[nearest]
    return nearest


def _k_means(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """It starts on the first principal axes and widens to all, where there are enough points to find them.

    In hundreds of dimensions, a centroid that starts on one point is near no other, and most codes would go to waste.
    """
    import faiss

    items, width = points.shape
    options = {"niter": _WIDENINGS * _PASSES_PER_WIDENING}
    if items > width:
        options = {"niter": _PASSES_PER_WIDENING, "progressive_dim_steps": _WIDENINGS}
    k_means = faiss.Kmeans(width, count, seed=seed, min_points_per_centroid=1, **options)
    k_means.train(points)
    return np.asarray(k_means.centroids)
