"""Vectors and codes that were computed elsewhere: `.npy` files, and the VQ-Rec authors' two formats."""

from pathlib import Path
from typing import Any

import numpy as np

from recbole_vq.codes.faiss_process import with_faiss
from recbole_vq.codes.quantiser import CENTROIDS, Quantiser
from recbole_vq.errors import DataError

_BERT_WIDTH = 768


def read_vectors(path: Path) -> np.ndarray:
    """Map a `.npy` matrix, or the authors' headerless float32 rows of 768 (`.feat1CLS`), into memory."""
    try:
        if path.suffix.lower() == ".npy":
            vectors = np.load(path, mmap_mode="r", allow_pickle=False)
        else:
            vectors = np.memmap(path, dtype=np.float32, mode="r").reshape(-1, _BERT_WIDTH)
    except (OSError, ValueError, EOFError) as error:
        raise DataError(
            f"{path}: cannot read item vectors ({error}). Give --item_vectors a .npy matrix with a row per item, "
            f"or a .feat1CLS file of float32 rows of {_BERT_WIDTH}."
        ) from error
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu":
        raise DataError(f"{path}: holds {vectors.dtype} of shape {vectors.shape}. Save a matrix of numbers.")
    return vectors


def read_index(path: Path) -> tuple[Quantiser, np.ndarray]:
    """Return the quantiser of an `OPQ32,IVF1,PQ32x8` faiss index, and its codes in the order they were added."""
    return with_faiss(_read_index, path)


def _read_index(path: Path) -> tuple[Quantiser, np.ndarray]:
    import faiss

    remedy = "Give --item_index a faiss index of the form OPQ32,IVF1,PQ32x8."
    try:
        index: Any = faiss.read_index(str(path))
        inverted: Any = faiss.downcast_index(faiss.extract_index_ivf(index))
    except RuntimeError as error:
        raise DataError(f"{path}: is missing or is no inverted faiss index. {remedy}") from error
    if not isinstance(inverted, faiss.IndexIVFPQ) or inverted.nlist != 1 or inverted.pq.ksub != CENTROIDS:
        raise DataError(f"{path}: is another kind of index. {remedy}")

    def rotate(vectors: np.ndarray) -> np.ndarray:
        for step in range(index.chain.size()) if isinstance(index, faiss.IndexPreTransform) else ():
            vectors = index.chain.at(step).apply(vectors)
        return vectors

    shift = rotate(np.zeros((1, index.d), dtype=np.float32))[0]
    transform = rotate(np.eye(index.d, dtype=np.float32)) - shift
    offset = inverted.quantizer.reconstruct(0) * inverted.by_residual - shift
    centroids = faiss.vector_to_array(inverted.pq.centroids).reshape(inverted.pq.M, CENTROIDS, -1)
    lists: Any = inverted.invlists
    size = lists.list_size(0)
    codes = faiss.rev_swig_ptr(lists.get_codes(0), size * lists.code_size).reshape(size, -1)
    return Quantiser(transform, offset, centroids), codes[np.argsort(faiss.rev_swig_ptr(lists.get_ids(0), size))]
