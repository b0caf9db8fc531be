"""Matching a data set's users or items to the rows that a model folder holds for them."""

from collections.abc import Mapping

import numpy as np

from recbole_vq.families.learned import encoded_rows


def rows_with_codes(part: Mapping[str, np.ndarray], stored: int, rows: np.ndarray) -> np.ndarray:
    """The places in `rows` that point to one of the part's `stored` rows, and to one that was learned."""
    places = np.flatnonzero((rows >= 0) & (rows < stored))
    return places[encoded_rows(part, stored)[rows[places]]]
