"""A text encoder's files, in a folder or on the Hugging Face hub. What was downloaded once needs no network."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from recbole_vq.codes.cache import Cache, content_key
from recbole_vq.errors import RecboleVQError, SettingsError

MODULES = "modules.json"
"""The list of a sentence encoder's steps, which marks it as one of sentence-transformers."""
_LITTER = (".DS_Store", "._", "Thumbs.db", "desktop.ini")
"""How the names begin of the files that Finder and Explorer leave in a folder."""

Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class EncoderFiles:
    name: str
    revision: str

    @property
    def local(self) -> bool:
        return Path(self.name).is_dir()

    def find(self, file: str) -> Path | None:
        """The file, downloaded if need be, or None if the encoder has none. A failed look-up is an error."""
        if self.local:
            return path if (path := Path(self.name, file)).is_file() else None
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(self.name, file, revision=self.revision)
        if cached is not None:
            return Path(cached) if isinstance(cached, str) else None
        # The hub's own cache need not record that a file is absent.
        absent, cache = content_key("absent", self.name, self.revision, file), Cache()
        if cache.get_one(absent):
            return None
        try:
            return Path(hf_hub_download(self.name, file, revision=self.revision))
        except OSError as error:
            responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
            if not any(response is not None and response.status_code == 404 for response in responses):
                raise OSError(f"its {file} could not be looked up. --text_pooling=cls or mean does without.") from error
        cache.put({absent: b"1"})
        return None

    def read(self, file: str) -> Any:
        """What a JSON file holds, or None."""
        path = self.find(file)
        return path and json.loads(path.read_text(encoding="utf-8"))

    def declared_pooling(self) -> str | None:
        """The nearer of "mean" and "cls" to what the file of a pooling step says, if there is one."""
        if not (declared := self.read("1_Pooling/config.json")):
            return None
        return "mean" if declared.get("pooling_mode_mean_tokens") or declared.get("pooling_mode") == "mean" else "cls"

    def load(self, loader: Callable[..., Loaded]) -> Loaded:
        """`loader(name, **options)`, first from disk alone: offline, asking the hub costs minutes of retries."""
        options = {"trust_remote_code": False, "revision": None if self.local else self.revision}
        if not self.local:
            # Libraries report a file that is not yet downloaded with errors of many kinds.
            with suppress(Exception):
                return loader(self.name, local_files_only=True, **options)
        return loader(self.name, local_files_only=self.local, **options)

    def have_changed(self, *, with_modules: bool) -> bool:
        folder = Path(self.name)
        if not self.local or folder_revision(folder, with_modules=with_modules) == self.revision:
            return False
        # The revision in a model folder of format 1 is a digest of the litter too.
        return with_modules or _digest(folder.iterdir()) != self.revision


def hub_revision(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, "config.json")
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, "config.json")).parent.name


def folder_revision(folder: Path, *, with_modules: bool) -> str:
    """A digest of the folder's files and, `with_modules`, of those in the folders of a sentence encoder's steps."""
    paths = set(folder.iterdir())
    modules = EncoderFiles(str(folder), "").read(MODULES) if with_modules else None
    for module in modules or ():
        if module["path"]:
            paths.update((folder / module["path"]).rglob("*"))
    return _digest(path for path in paths if not path.name.startswith(_LITTER))


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn whatever a library raises about an encoder's files into advice."""
    try:
        yield
    except (RecboleVQError, MemoryError):
        raise
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise SettingsError(
            f"Cannot load the text encoder {name!r}: {reason}\n"
            "Check the name and the network. Without a network, pass a model's folder as --text_encoder, "
            "or precomputed vectors as --item_vectors."
        ) from error


def _digest(paths: Iterable[Path]) -> str:
    digests = []
    for path in sorted(filter(Path.is_file, paths)):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return content_key(*digests).hex()
