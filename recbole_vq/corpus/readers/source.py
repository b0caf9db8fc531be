"""Where a table's bytes come from: a file or a pipe, compressed or not."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from recbole_vq.errors import DataError

COMPRESSIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    ".gz": ("gzip", gzip.open),
    ".bz2": ("bzip2", bz2.open),
    ".xz": ("xz", lzma.open),
    ".zip": ("zip", zipfile.ZipFile),
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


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
        self._compression = name.suffix.lower() if name.suffix.lower() in COMPRESSIONS else None
        self.suffix = Path(name.stem if self._compression else name).suffix.lower()
        if self._compression == ".zip":
            with self._unpacked() as archive:
                self._member = self._only_member(archive)
            self.suffix = PurePosixPath(self._member).suffix.lower()

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            file = stack.enter_context(self._unpacked())
            if self._compression == ".zip":
                try:
                    file = stack.enter_context(file.open(self._member))
                except RuntimeError as error:  # A password, or a method that Python lacks.
                    raise DataError(f"{self} cannot be unpacked ({error}). Unpack it first.") from error
            yield file

    def whole(self) -> Path | io.BytesIO:
        """For formats that are read from their end."""
        if self._piped is None and not self._compression:
            return self.path
        with self.open() as file:
            return io.BytesIO(file.read())

    @contextmanager
    def _unpacked(self) -> Iterator[Any]:
        with self.path.open("rb") if self._piped is None else io.BytesIO(self._piped) as stored:
            if not self._compression:
                yield stored
                return
            kind, opener = COMPRESSIONS[self._compression]
            try:
                with opener(stored) as file:
                    yield file
            except _DAMAGE as error:
                raise DataError(f"{self} is not a whole {kind} file ({error}). Copy or download it again.") from error

    def _only_member(self, archive: zipfile.ZipFile) -> str:
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        names = [name for name in files if not PurePosixPath(name).name.startswith(".")]  # Finder adds hidden ones.
        if len(names) != 1:
            raise DataError(f"{self} holds {len(names)} files {names[:8]}. Unpack it, and name the table's own file.")
        return names[0]


def as_source(path: str | Path | Source) -> Source:
    return path if isinstance(path, Source) else Source(path)
