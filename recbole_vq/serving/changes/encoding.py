"""The text vectors from which new items get their codes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.serving.ids import some


def text_vectors(
    info: Mapping[str, Any], ids: Sequence[str], texts: Sequence[str], vectors: ArrayLike | None = None, *, width: int
) -> np.ndarray:
    """float32 [items, width]: `vectors` if there are any, else the folder's encoder on `texts`."""
    if vectors is not None:
        return _checked_vectors(vectors, ids, width)
    if not info["text_encoder"]:
        raise SettingsError(
            "This model was trained on precomputed vectors, so it cannot read text. Pass the items' own as vectors "
            f"(--vectors), a row of {width} for each."
        )
    if blank := [each for each, text in zip(ids, texts, strict=True) if not text]:
        raise DataError(f"There is no text for the item {some(blank)}. Give each item its text, or leave it out.")
    from recbole_vq.codes.text import TextEncoder  # Recommending does without the encoder's libraries.

    return TextEncoder(**info["text_encoder"]).encode(texts)


def _checked_vectors(vectors: ArrayLike, ids: Sequence[str], width: int) -> np.ndarray:
    wanted = f"Give {len(ids):,} rows of {width} numbers, made as in training and in the order of the items."
    try:
        matrix = np.atleast_2d(np.asarray(vectors, dtype=np.float32))
    except (ValueError, TypeError) as error:
        raise DataError(f"vectors is no matrix of numbers. {wanted}") from error
    if matrix.shape != (len(ids), width):
        raise DataError(f"vectors has the shape {matrix.shape}. {wanted}")
    if not (finite := np.isfinite(matrix).all(1)).all():
        raise DataError(
            f"The vector of the item {ids[int(finite.argmin())]!r} holds NaN or infinity. Compute it again."
        )
    return matrix
