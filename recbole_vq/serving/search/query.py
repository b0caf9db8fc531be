"""A search's text, and what the model's text encoder makes of it."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.search.spelling import words_of

if TYPE_CHECKING:
    from recbole_vq.codes.encoder_models import LoadedEncoder
    from recbole_vq.codes.text import TextEncoder

REMEMBERED_QUERIES = 4096
_encoding = threading.Lock()
"""A tokenizer serves one thread at a time."""


@dataclass(frozen=True, eq=False)
class SearchQuery:
    """`vector` is the text's, by `encoder`. `real_words` are those that the encoder has one token for: no typos."""

    text: str
    encoder: "TextEncoder | None" = None
    vector: np.ndarray | None = None
    real_words: frozenset[str] = frozenset()


@lru_cache(maxsize=REMEMBERED_QUERIES)
def encoded_query(encoder: "TextEncoder", text: str) -> SearchQuery:
    """Queries are remembered in memory only: the cache of items' vectors would keep all that visitors type for good."""
    words = words_of(text)
    readable = " ".join(text.encode(errors="replace").decode().split())
    with _encoding:
        loaded = _loaded(encoder)
        [vector] = loaded.vectors([readable])
        one_token, *lengths = loaded.lengths(["a", *words])
    real_words = frozenset(word for word, length in zip(words, lengths, strict=True) if length <= one_token)
    return SearchQuery(text, encoder, vector, real_words)


@lru_cache(maxsize=1)
def _loaded(encoder: "TextEncoder") -> "LoadedEncoder":
    # These import torch, which other lists do without.
    from recbole_vq.codes.encoder_files import EncoderFiles, loading
    from recbole_vq.codes.encoder_models import load_encoder

    files = EncoderFiles(encoder.name, encoder.revision)
    with loading(encoder.name):
        if files.have_changed(with_modules=encoder.pooling == "auto"):
            raise SettingsError(f"The text encoder in {encoder.name} has changed. Restore it, or train again.")
        return load_encoder(files, encoder.pooling, encoder.max_tokens, "cpu")
