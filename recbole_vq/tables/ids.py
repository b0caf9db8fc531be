"""A list of ids in a file: one on each line, as typed or as a spreadsheet saves a single column."""

import csv
import io
import logging
from pathlib import Path

from recbole_vq.errors import DataError
from recbole_vq.tables.text import read_blocks

logger = logging.getLogger(__name__)


def read_ids(path: Path) -> list[str]:
    ids = []
    for first, block in read_blocks(path, None):
        for number, line in enumerate(io.StringIO(block), first):
            if (cell := _only_cell(line.strip())) is None:
                raise DataError(
                    f"{path}, line {number}: {line.strip()!r:.60} is not one id. Write one on each line, and put an "
                    'id that holds a comma in "double quotes".'
                )
            ids += [cell] if cell else []
    if not ids:
        logger.warning("%s holds no ids.", path)
    return ids


def _only_cell(line: str) -> str | None:
    try:
        cells = [cell.strip() for cell in next(csv.reader([line], strict=True)) if cell.strip()]
    except csv.Error:
        return None
    return None if len(cells) > 1 or "\t" in line else "".join(cells)
