"""Where a table's bytes come from: a file or a pipe, compressed or not."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from recbole_vq.errors import DataError


def _unzip(stored: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(stored)
    files = [member.filename for member in archive.infolist() if not member.is_dir()]
    names = [name for name in files if not Path(name).name.startswith(".")]  # Finder adds hidden ones.
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it holds {len(names)} files {names[:8]}")
    return archive.open(names[0])


COMPRESSIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    ".gz": ("gzip", gzip.open),
    ".bz2": ("bzip2", bz2.open),
    ".xz": ("xz", lzma.open),
    ".zip": ("zip", _unzip),
}


class Source:
    """Bytes that can be read from their start again and again, though a pipe gives them only once.

    `suffix` is that of the name within any compression. `like`, such as "jsonl.gz", stands in for the name's suffixes.
    """

    def __init__(self, path: str | Path, like: str | None = None) -> None:
        self.path = Path(path).expanduser()
        self.name = "standard input" if str(path) == "-" else str(self.path)
        self._piped: bytes | None = None
        if str(path) == "-":
            self._piped = sys.stdin.buffer.read()
        elif not self.path.is_file() or self.path.parent in (Path("/dev"), Path("/dev/fd")):
            self._piped = self.path.read_bytes()
        name = Path(f"table.{like.lstrip('.')}" if like else self.path.name)
        self._compression = COMPRESSIONS.get(name.suffix.lower())
        self.suffix = Path(name.stem if self._compression else name).suffix.lower()
        if name.suffix.lower() == ".zip":
            with self.open() as member:
                self.suffix = Path(member.name).suffix.lower()

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") if self._piped is None else io.BytesIO(self._piped) as stored:
            if not self._compression:
                yield stored
                return
            kind, unpack = self._compression
            try:
                with unpack(stored) as file:
                    yield file
            # zipfile raises RuntimeError for a password, or a method that Python lacks.
            except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
                cure = "Copy or download it again, or unpack it."
                raise DataError(f"{self} is not a whole {kind} file of one table ({error}). {cure}") from error

    def whole(self) -> Path | io.BytesIO:
        """For formats that are read from their end."""
        if self._piped is None and not self._compression:
            return self.path
        with self.open() as file:
            return io.BytesIO(file.read())
