"""Parsing a long column a part at a time, to the values and the errors that parsing it whole would give."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from recbole_vq.corpus.readers.coded import as_text
from recbole_vq.errors import DataError
from recbole_vq.progress import in_batches

ROWS_PER_PART, GUIDING_ROWS = 200_000, 2_000


def parse_in_parts(
    parse: Callable[[pd.Series], pd.Series], cells: pd.Series, rows: np.ndarray
) -> tuple[np.ndarray, dict[Any, Any]]:
    """The values of the `rows` of bool, with NaN for the others, and the options that `parse` has settled.

    A whole column decides how it is read, such as whether the day comes first. So each part is parsed together with a
    guide of rows from all over it. Where parts still come to different ends, one for each end joins the guide.
    """
    values, guiding = np.full(len(cells), np.nan), rows.copy()
    if len(cells) <= ROWS_PER_PART:
        parsed = parse(as_text(cells[rows]))
        values[rows] = parsed
        return values, parsed.attrs
    guiding[:] = False
    guiding[np.flatnonzero(rows)[:: np.count_nonzero(rows) // GUIDING_ROWS + 1]] = True
    guide = as_text(cells[guiding])
    while True:
        ends: dict[Any, slice] = {}
        for part in in_batches(len(cells), ROWS_PER_PART, f"Reading {cells.name}"):
            before, after = guide.index.searchsorted(cells.index[[part.start, part.stop - 1]] + [0, 1])
            own = as_text(cells.iloc[part][rows[part]])
            try:
                with _quietly():
                    parsed = parse(pd.concat([guide.iloc[:before], own, guide.iloc[after:]]))
            except DataError:
                ends.setdefault(None, part)
                continue
            numbers = parsed.to_numpy()
            values[part][rows[part]] = numbers[before : before + len(own)]
            of_guide = numbers[parsed.index.searchsorted(guide.index)]
            ends.setdefault((*sorted(parsed.attrs.items()), hash(of_guide.tobytes())), part)
        agreed = len(ends) == 1 and None not in ends
        for part in ends.values():
            guiding[part] = rows[part]
        guide = as_text(cells[guiding])
        with _quietly(not agreed):
            settled = parse(guide).attrs
        if agreed:
            return values, settled


@contextmanager
def _quietly(quiet: bool = True) -> Iterator[None]:
    """What is said of the times is said once."""
    logger = logging.getLogger("recbole_vq.corpus.readers.times")
    was_disabled, logger.disabled = logger.disabled, quiet or logger.disabled
    try:
        yield
    finally:
        logger.disabled = was_disabled
