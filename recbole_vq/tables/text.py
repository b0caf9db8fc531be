"""Turning a file into blocks of whole lines, with errors that name the line."""

import gzip
import re
import zlib
from collections.abc import Generator
from pathlib import Path

from recbole_vq.errors import DataError, SettingsError

MAX_LINE_LENGTH = 16_000_000  # Characters: room for a history of a million ids.
BLOCK_LENGTH = 1_000_000
_GAP = re.compile(r"[\s\x00-\x1f\x7f]+")


def tidy(text: str) -> str:
    """One space for each run of white space or control characters, which no atomic file or terminal should get."""
    return _GAP.sub(" ", text).strip()


def read_blocks(path: Path, encoding: str | None) -> Generator[tuple[int, str], None, None]:
    """Yield (number of the first line, text) for runs of whole lines, each of which ends in "\\n".

    `encoding` is None for a file that has no option for it, and must be UTF-8.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    number = 1
    try:
        # Bad bytes become lone surrogates, so that their line is known when they are refused.
        with opener(path, "rt", encoding=encoding or "utf-8", errors="surrogateescape") as file:
            while block := file.read(BLOCK_LENGTH):
                block = (block + file.readline(MAX_LINE_LENGTH + 1)).removesuffix("\n")
                if len(block) - block.rfind("\n") - 1 > MAX_LINE_LENGTH:
                    line = number + block.count("\n")
                    raise DataError(
                        f"{path}, line {line}: longer than the limit of {MAX_LINE_LENGTH:,} characters. "
                        "Put each record on a line of its own."
                    )
                _check_decoded(block, path, number, encoding)
                yield number, (block.removeprefix("\ufeff") if number == 1 else block) + "\n"
                number += block.count("\n") + 1
    except UnicodeError as error:
        raise _undecodable(path, number, encoding) from error
    except LookupError as error:
        raise SettingsError(f"{encoding!r} is not an encoding. Try --encoding=utf-8, cp1252 or utf-16.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path} is not a whole gzip file ({error}). Copy or download it again.") from error


def _check_decoded(block: str, path: Path, number: int, encoding: str | None) -> None:
    try:
        block.encode()
    except UnicodeEncodeError as error:
        raise _undecodable(path, number + block.count("\n", 0, error.start), encoding) from error
    if "\0" in block:
        line = number + block.count("\n", 0, block.index("\0"))
        other = "pass --encoding=utf-16-le if that fits" if encoding else "save the file as UTF-8"
        raise DataError(f"{path}, line {line}: a NUL character. Remove it, or {other}.")


def _undecodable(path: Path, line: int, encoding: str | None) -> DataError:
    if encoding is None:
        return DataError(f"{path}, line {line}: not utf-8 text. Save the file as UTF-8.")
    return DataError(
        f"{path}, line {line}: not {encoding.removesuffix('-sig')} text. "
        "Save the file as UTF-8, or name its encoding, such as --encoding=cp1252 or --encoding=utf-16."
    )
