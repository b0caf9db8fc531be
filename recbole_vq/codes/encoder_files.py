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
        return is_local(self.name)

    def find(self, file: str) -> Path | None:
        """The file, downloaded if need be, or None if the encoder has none. A failed look-up is an error."""
        if self.local:
            return path if (path := Path(self.name, file)).is_file() else None
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(self.name, file, revision=self.revision)
        if cached is not None:
            return Path(cached) if isinstance(cached, str) else None
        # The hub's own cache need not record that a file is absent.
        absent = content_key("absent from revision", self.name, self.revision, file)
        cache = Cache()
        if cache.get_one(absent):
            return None
        try:
            return Path(hf_hub_download(self.name, file, revision=self.revision))
        except OSError as error:
            if not _is_404(error):
                raise OSError(f"its {file} could not be looked up. --text_pooling=cls or mean does without.") from error
        self._check_visible()
        cache.put({absent: b"1"})
        return None

    def _check_visible(self) -> None:
        """The hub also answers 404 for a revision that it lacks, and for a model that the token may not read."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        try:
            get_hf_file_metadata(hf_hub_url(self.name, "config.json", revision=self.revision))
        except OSError as error:
            raise OSError(f"the hub does not show its revision {self.revision}. Check HF_TOKEN.") from error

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


def is_local(name: str) -> bool:
    """Whether `name` is a folder and not a model on the hub. A name that can only be a path must be a folder."""
    if Path(name).is_dir():
        return True
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except HFValidationError:
        raise SettingsError(
            f"The text encoder's folder {name} does not exist. If it has moved, put it back or link to it from there. "
            "For a new run, name its new place as --text_encoder."
        ) from None
    return False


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


def _is_404(error: OSError) -> bool:
    """The hub's client raises a bare 404, as a mirror sends it, as the cause of another error."""
    responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
    return any(response is not None and response.status_code == 404 for response in responses)


def _digest(paths: Iterable[Path]) -> str:
    digests = []
    for path in sorted(filter(Path.is_file, paths)):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return content_key(*digests).hex()
