"""Vectors to codes: product quantisation, after an optional whitening and rotation."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import faiss
import numpy as np
import safetensors.numpy

from recbole_vq.codes.cache import Cache, content_key

CENTROIDS = 256
"""Centroids per position, so that a position is one byte."""
_FIT_SAMPLE = 32_768
_ROTATION_ROUNDS = 10
_BLOCK = 16_384


@dataclass(frozen=True)
class Quantiser:
    """Cuts `vector @ transform - offset` into D parts and names the nearest centroid of each.

    transform: [width, D * part], offset: [D * part], centroids: [D, at most 256, part].
    """

    transform: np.ndarray
    offset: np.ndarray
    centroids: np.ndarray

    def project(self, vectors: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(vectors @ self.transform - self.offset, dtype=np.float32)

    def encode(self, vectors: np.ndarray) -> np.ndarray:
        """Return codes [vectors, D] of uint8."""
        codes = np.empty((len(vectors), len(self.centroids)), dtype=np.uint8)
        for start in range(0, len(vectors), _BLOCK):
            parts = np.split(self.project(vectors[start : start + _BLOCK]), len(self.centroids), axis=1)
            for position, (part, centroids) in enumerate(zip(parts, self.centroids, strict=True)):
                distances = np.square(centroids).sum(1) - 2 * part @ centroids.T
                codes[start : start + _BLOCK, position] = distances.argmin(1)
        return codes

    def tensors(self) -> dict[str, np.ndarray]:
        return {name: np.ascontiguousarray(array, dtype=np.float32) for name, array in asdict(self).items()}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> "Quantiser":
        return cls(tensors["transform"], tensors["offset"], tensors["centroids"])


def fit_quantiser(
    vectors: np.ndarray, *, kind: str, positions: int, whitening: float, seed: int, space: Quantiser | None = None
) -> Quantiser:
    """Fit a "PQ" or "OPQ" quantiser to vectors [items, width], or fetch the same fit from the cache.

    `whitening` runs from 0 (none) to 1 (equal variance in every direction). With `space`, that quantiser's
    transform is kept and only the centroids are new, so each position describes the same sub-space in both.
    """
    if len(vectors) > _FIT_SAMPLE:
        vectors = vectors[np.sort(np.random.default_rng(seed).choice(len(vectors), _FIT_SAMPLE, replace=False))]
    vectors = np.ascontiguousarray(vectors, dtype=np.float32)
    recipe = f"1 {faiss.__version__} {vectors.shape} {kind} {positions} {whitening} {seed}"
    key = content_key(recipe, vectors.data, safetensors.numpy.save(space.tensors()) if space else b"")
    cache = Cache()
    stored = cache.get_one(key)
    if not stored:
        if space is None:
            transform = _whitener(vectors, whitening)
            transform = np.pad(transform, ((0, 0), (0, -transform.shape[1] % positions)))
            if kind == "OPQ":
                transform = transform @ _rotation((vectors - vectors.mean(0)) @ transform, positions, seed)
            offset = vectors.mean(0) @ transform
        else:
            transform, offset = space.transform, space.offset
        product = _product_quantiser(len(offset), positions, len(vectors), seed)
        product.train(np.ascontiguousarray(vectors @ transform - offset))
        centroids = faiss.vector_to_array(product.centroids).reshape(positions, product.ksub, product.dsub)
        stored = safetensors.numpy.save(Quantiser(transform, offset, centroids).tensors())
        cache.put({key: stored})
    return Quantiser.from_tensors(safetensors.numpy.load(stored))


def code_statistics(codes: np.ndarray) -> dict[str, float]:
    """Usage entropy, in bits per position, and the number of items that share their whole code with another."""
    shares = np.stack([np.bincount(column, minlength=CENTROIDS) for column in codes.T]) / len(codes)
    entropy = -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(1).mean()
    copies = np.unique(codes, axis=0, return_counts=True)[1]
    return {"usage_entropy_bits": round(float(entropy), 3), "colliding_items": int(copies[copies > 1].sum())}


def _whitener(vectors: np.ndarray, strength: float) -> np.ndarray:
    """The symmetric matrix that scales each principal direction by its variance to the power -strength / 2."""
    if not strength:
        return np.eye(vectors.shape[1], dtype=np.float32)
    centred = (vectors - vectors.mean(0)).astype(np.float64)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(vectors))
    # The floor keeps directions in which a small catalogue does not vary from being blown up.
    scales = (variances.clip(0) + 0.01 * variances.mean() + 1e-12) ** (-strength / 2)
    scales /= np.sqrt((variances * scales**2).mean()) + 1e-12
    return ((directions * scales) @ directions.T).astype(np.float32)


def _product_quantiser(width: int, positions: int, items: int, seed: int) -> faiss.ProductQuantizer:
    """A catalogue too small for 256 centroids gets fewer, at two items or more each."""
    product = faiss.ProductQuantizer(width, positions, int(np.clip(items.bit_length() - 2, 0, 8)))
    product.cp.seed = seed % 2**31
    product.cp.min_points_per_centroid = 1
    return product


def _rotation(vectors: np.ndarray, positions: int, seed: int) -> np.ndarray:
    width = vectors.shape[1]
    start = np.linalg.qr(np.random.default_rng(seed).standard_normal((width, width)))[0].astype(np.float32)
    if len(vectors) < width:
        # Too few items to determine a rotation; a random one still spreads the variance over the positions.
        return start
    product = _product_quantiser(width, positions, len(vectors), seed)
    optimised = faiss.OPQMatrix(width, positions)
    optimised.pq, optimised.niter, optimised.niter_pq_0 = product, _ROTATION_ROUNDS, 10
    faiss.copy_array_to_vector(start.ravel(), optimised.A)
    optimised.train(np.ascontiguousarray(vectors))
    return faiss.vector_to_array(optimised.A).reshape(width, width).T
