"""Files with fixed names in a user's folder, which are replaced only if they are still as we wrote them."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from recbole_vq.errors import SettingsError
from recbole_vq.files import write_json, write_text

_RECORD = ".written.json"


class Outputs:
    """The files called `names` in `folder`, which the caller has locked. One in the way is refused before any work."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self.folder = folder
        record = self._record()
        for name in names:
            self._check(name, record)

    def write(self, name: str, text: str) -> None:
        record, path = self._record(), self.folder / name
        self._check(name, record)
        # Naming both keeps the record true wherever we are killed.
        record[name] = [_digest(text), *([_digest(_text(path))] if path.exists() else [])]
        write_json(self.folder / _RECORD, record)
        write_text(path, text)

    def _record(self) -> dict[str, list[str]]:
        path = self.folder / _RECORD
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (ValueError, TypeError) as error:
            raise SettingsError(f"{path} is damaged. Delete it, or choose another --output.") from error

    def _check(self, name: str, record: Mapping[str, list[str]]) -> None:
        path = self.folder / name
        if path.exists() and not (path.is_file() and _digest(_text(path)) in record.get(name, ())):
            raise SettingsError(
                f"{path} was not written by this command, or has been edited since, so it will not be replaced. "
                "Move it away, or choose another --output."
            )


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _digest(text: str) -> str:
    # Writing and reading text changes the ends of its lines.
    return hashlib.sha256(re.sub("[\r\n]+", "\n", text).encode()).hexdigest()[:16]
