"""Whether the quotes in a file of tab-separated cells are CSV's, or text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain

from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.text import read_blocks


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
    try:
        return all(
            _follows_rules(text, cells, separator) for _, text, cells in quoted_rows(source, encoding, separator)
        )
    except csv.Error:
        return False


def quoted_rows(source: Source, encoding: str, separator: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each row's first line number, its text and its cells."""
    lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines_of(source, encoding):
            lines.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True)
    for cells in reader:
        yield reader.line_num - len(lines) + 1, "".join(lines), cells
        lines.clear()


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _follows_rules(text: str, cells: list[str], separator: str) -> bool:
    if '"' not in text:
        return True
    # Whole rows can be caught between two titles' stray quotes. Each of their lines then has all of a row's cells.
    lines = [line for line in text.split("\n") if line.strip()]
    whole_rows = len(lines) > 1 and len(cells) > 1 and all(line.count(separator) >= len(cells) - 1 for line in lines)
    if whole_rows and '""' not in text:
        return False
    return all(quoted(cell) in text for cell in cells if '"' in cell)
