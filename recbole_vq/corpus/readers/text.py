"""Turning a file into blocks of whole lines, with errors that name the line."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recbole_vq.corpus.readers.source import Source
from recbole_vq.errors import DataError, SettingsError

UNICODE = "utf-8-sig"
MAX_LINE_LENGTH = 16_000_000  # Characters: room for a history of a million ids.
BLOCK_LENGTH = 1_000_000
_GAP = re.compile(r"[\s\x00-\x1f\x7f]+")


def tidy(text: str) -> str:
    """One space for each run of white space or control characters, which no atomic file or terminal should get."""
    return _GAP.sub(" ", text).strip()


@contextmanager
def open_text(source: Source, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """Bad bytes become lone surrogates, so that their line is known when they are refused."""
    codec = encoding
    if encoding in (None, UNICODE):
        with source.open() as stored:
            codec = json.detect_encoding(stored.read(4))
    with source.open() as stored:
        try:
            file = io.TextIOWrapper(stored, codec, errors="surrogateescape")
        except LookupError as error:
            raise SettingsError(f"{encoding!r} is not an encoding. Try --encoding=utf-8, cp1252 or utf-16.") from error
        try:
            with file:
                yield file
        except UnicodeError as error:
            raise DataError(f"{source} is not {codec} text. Name its encoding, such as --encoding=cp1252.") from error


def read_blocks(path: Path | Source, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Yield (number of the first line, text) for runs of whole lines, each of which ends in "\\n".

    `encoding` is None for a file that has no option for it, and must be Unicode.
    """
    source = path if isinstance(path, Source) else Source(path)
    number = 1
    with open_text(source, encoding) as file:
        while block := file.read(BLOCK_LENGTH):
            block = (block + file.readline(MAX_LINE_LENGTH + 1)).removesuffix("\n")
            if len(block) - block.rfind("\n") - 1 > MAX_LINE_LENGTH:
                line = number + block.count("\n")
                raise DataError(
                    f"{source}, line {line}: longer than the limit of {MAX_LINE_LENGTH:,} characters. "
                    "Put each record on a line of its own."
                )
            check_decoded(block, source, number, encoding)
            # Files that were joined each bring a byte order mark.
            yield number, block.removeprefix("\ufeff").replace("\n\ufeff", "\n") + "\n"
            number += block.count("\n") + 1


def read_lines(path: Path | Source, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Each line's number and text."""
    for first, block in read_blocks(path, encoding):
        yield from enumerate(block.split("\n")[:-1], first)


def check_decoded(block: str, path: Source, number: int, encoding: str | None) -> None:
    """Refuse what `open_text` could not decode, in text that begins on the line `number`."""
    cure = "Save the file as UTF-8"
    if encoding:
        cure += ", or name its encoding, such as --encoding=cp1252 or --encoding=utf-16-le"
    try:
        block.encode()
    except UnicodeEncodeError as error:
        line = number + block.count("\n", 0, error.start)
        raise DataError(
            f"{path}, line {line}: not {(encoding or UNICODE).removesuffix('-sig')} text. {cure}."
        ) from error
    if "\0" in block:
        line = number + block.count("\n", 0, block.index("\0"))
        raise DataError(f"{path}, line {line}: a NUL character. Remove it. {cure}.")
