"""Whether the quotes in a file of tab-separated cells are CSV's, or text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain

from recbole_vq.tables.source import Source
from recbole_vq.tables.text import read_blocks


def lines_of(source: Source, encoding: str) -> Iterator[str]:
    return chain.from_iterable(io.StringIO(block) for _, block in read_blocks(source, encoding))


def is_quoted(source: Source, encoding: str, separator: str) -> bool:
    """pandas and spreadsheets quote such cells, but most programs do not, and their titles hold quotes too.

    A file is quoted if it has quotes, and all of them follow CSV's rules.
    """
    plain = f'[^{re.escape(separator)}\\n"]'
    lone_quote = re.compile(f'"(?<={plain}"){plain}')
    has_quotes = False
    for _, block in read_blocks(source, encoding):
        has_quotes = has_quotes or '"' in block
        if has_quotes and lone_quote.search(block):
            return False
    if not has_quotes or len(separator) > 1:
        return False

    lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines_of(source, encoding):
            lines.append(line)
            yield line

    try:
        for cells in csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True):
            # Whole rows can be caught between two titles' stray quotes.
            if (
                len(lines) > 1
                and all(separator in line for line in lines if line.strip())
                and _caught(cells, separator)
            ):
                return False
            if len(lines) == 1 and any('"' in cell and cell.replace('"', '""') not in lines[0] for cell in cells):
                return False
            lines.clear()
    except csv.Error:
        return False
    return True


def _caught(cells: list[str], separator: str) -> bool:
    """A cell that runs from one row into the same column of another holds a row's worth of separators."""
    return any("\n" in cell and cell.count(separator) >= len(cells) - 1 for cell in cells)
