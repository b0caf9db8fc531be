"""The steps of a quantiser's fit that faiss computes. Each is cut into short calls, between which a bar advances."""

from typing import Any

import numpy as np
from tqdm import tqdm

_ROTATION_ROUNDS = 10
# Passes of k-means: in the rotation's first round, in each later one, and for the final centroids.
_FIRST_PASSES, _LATER_PASSES, _FINAL_PASSES = 10, 4, 25


def progress_bar(*, rotating: bool) -> tqdm:
    """Counts passes of k-means, and shows once the fit has taken a second."""
    rotation = _FIRST_PASSES + (_ROTATION_ROUNDS - 1) * _LATER_PASSES
    layout = "{l_bar}{bar}| {elapsed}, about {remaining} left"
    total = _FINAL_PASSES + rotating * rotation
    return tqdm(total=total, desc="Fitting the quantiser", bar_format=layout, mininterval=1, miniters=1, delay=1)


def optimised_rotation(vectors: np.ndarray, start: np.ndarray, positions: int, seed: int, progress: tqdm) -> np.ndarray:
    """OPQ: alternate k-means in each sub-space with the rotation [width, width] that suits those centroids best."""
    import faiss

    vectors, width = np.ascontiguousarray(vectors), vectors.shape[1]
    product = _product_quantiser(width, positions, len(vectors), seed)
    optimised: Any = faiss.OPQMatrix(width, positions)
    optimised.pq, optimised.niter = product, 1
    faiss.copy_array_to_vector(start.ravel(), optimised.A)
    # Each call goes on from the rotation and the centroids that the one before it left.
    for passes in [_FIRST_PASSES, *[_LATER_PASSES] * (_ROTATION_ROUNDS - 1)]:
        optimised.niter_pq_0 = passes
        optimised.train(vectors)
        progress.update(passes)
    return faiss.vector_to_array(optimised.A).reshape(width, width).T


def fitted_centroids(vectors: np.ndarray, positions: int, seed: int, progress: tqdm) -> np.ndarray:
    """[positions, at most 256, part]: k-means in each sub-space."""
    import faiss

    centroids = []
    for number, part in enumerate(np.split(vectors, positions, axis=1)):
        product = _product_quantiser(part.shape[1], 1, len(part), seed)
        product.cp.niter = _FINAL_PASSES
        product.train(np.ascontiguousarray(part))
        centroids.append(faiss.vector_to_array(product.centroids).reshape(product.ksub, product.dsub))
        progress.update((number + 1) * _FINAL_PASSES // positions - number * _FINAL_PASSES // positions)
    return np.stack(centroids)


def _product_quantiser(width: int, positions: int, items: int, seed: int) -> Any:
    """A catalogue too small for 256 centroids gets fewer, at two items or more each."""
    import faiss

    product = faiss.ProductQuantizer(width, positions, int(np.clip(items.bit_length() - 2, 0, 8)))
    product.cp.seed = seed % 2**31
    product.cp.min_points_per_centroid = 1
    return product
