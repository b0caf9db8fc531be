"""Item text to vectors, through a frozen Hugging Face encoder."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from recbole_vq.codes.cache import Cache, content_key
from recbole_vq.codes.encoder_files import MODULES, EncoderFiles, folder_revision, hub_revision, is_local, loading
from recbole_vq.errors import SettingsError

if TYPE_CHECKING:
    from recbole_vq.codes.encoder_models import LoadedEncoder

logger = logging.getLogger(__name__)

# Far more characters than any token has, so cutting a text there first changes no token that the encoder reads.
_CHARACTERS_PER_TOKEN = 100
_TOKENS_PER_BATCH = 2048
_LARGE_JOB = 1000
"""Beside this many texts a load takes little time, and the training that follows needs the memory."""
_encoding = threading.Lock()
"""Threads share the loaded encoder, and a tokenizer serves one at a time."""


@dataclass(frozen=True)
class TextEncoder:
    """One exact encoder: `revision` is a commit of a hub model, or a digest of a folder's files.

    With `pooling` "auto", sentence-transformers runs all that the encoder declares: its prompt, length, pooling and
    later layers. "cls" and "mean" pool the bare network's last states, as in every model folder of format 1.
    """

    name: str
    revision: str
    pooling: str
    max_tokens: int

    @classmethod
    def resolve(cls, name: str, *, pooling: str = "auto", max_tokens: int = 512) -> "TextEncoder":
        """Pin `name` to a revision. A model that was downloaded once is resolved without a network."""
        name = os.path.expanduser(name)
        with loading(name):
            if is_local(name):
                name = str(Path(name).resolve())
                revision = folder_revision(Path(name), with_modules=pooling == "auto")
            else:
                revision = hub_revision(name)
            files = EncoderFiles(name, revision)
            if pooling == "auto" and not files.find(MODULES):
                pooling = files.declared_pooling() or _pooling_of_bare_network(files)
        return cls(name, revision, pooling, max_tokens)

    def encode(self, texts: Sequence[str], *, device: str = "cpu") -> np.ndarray:
        """Return float32 vectors [texts, width]. Only texts that the cache lacks reach the encoder."""
        cleaned = [" ".join(text[: self.max_tokens * _CHARACTERS_PER_TOKEN].split()) for text in texts]
        distinct = list(dict.fromkeys(cleaned))
        identity = f"{self.revision} {self.pooling} {self.max_tokens}"
        keys = {text: content_key(identity, text) for text in distinct}
        cache = Cache()
        found = {text: value for text, value in zip(distinct, cache.get(keys.values()), strict=False) if value}
        missing = [text for text in distinct if text not in found]
        logger.info("Text vectors from %s: %d cached, %d to encode", self.name, len(found), len(missing))
        if missing:
            with _encoding:
                for batch, vectors in _batches(_loaded(self, device), missing):
                    found.update(zip(batch, (vector.tobytes() for vector in vectors), strict=True))
                    cache.put({keys[text]: found[text] for text in batch})
                if len(missing) >= _LARGE_JOB:
                    _loaded.cache_clear()
        flat = bytearray().join(found[text] for text in cleaned)
        return np.frombuffer(flat, dtype=np.float32).reshape(len(texts), -1)


@lru_cache(maxsize=2)
def _loaded(encoder: TextEncoder, device: str) -> "LoadedEncoder":
    from recbole_vq.codes.encoder_models import load_encoder

    files = EncoderFiles(encoder.name, encoder.revision)
    with loading(encoder.name):
        if files.have_changed(with_modules=encoder.pooling == "auto"):
            raise SettingsError(f"The text encoder in {encoder.name} has changed. Restore it, or train again.")
        return load_encoder(files, encoder.pooling, encoder.max_tokens, device)


def _batches(encoder: "LoadedEncoder", texts: list[str]) -> Iterator[tuple[list[str], np.ndarray]]:
    """Encode texts of similar length together, longest first, so that little is spent on padding."""
    chunks = (texts[start : start + 4096] for start in range(0, len(texts), 4096))
    lengths = np.array([length for chunk in chunks for length in encoder.lengths(chunk)])
    order = np.argsort(-lengths, kind="stable")
    with tqdm(total=len(texts), desc="Encoding item text", unit="item", mininterval=1, delay=1) as progress:
        while len(order):
            chosen, order = np.split(order, [max(1, _TOKENS_PER_BATCH // max(1, lengths[order[0]]))])
            batch = [texts[index] for index in chosen]
            yield batch, encoder.vectors(batch)
            progress.update(len(batch))


def _pooling_of_bare_network(files: EncoderFiles) -> str:
    """Without a [CLS] token the first state is one word's, and in a causal network has seen no other."""
    key, cache = content_key("bare pooling", files.revision), Cache()
    if known := cache.get_one(key):
        return known.decode()
    from recbole_vq.codes.encoder_models import has_cls_token

    pooling = "cls" if has_cls_token(files) else "mean"
    cache.put({key: pooling.encode()})
    return pooling
