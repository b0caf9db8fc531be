"""Item text to vectors, through a frozen Hugging Face encoder."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from recbole_vq.codes.cache import Cache, content_key
from recbole_vq.errors import SettingsError

logger = logging.getLogger(__name__)

# Far more characters than any token has, so cutting a text there first changes no token that the encoder reads.
_CHARACTERS_PER_TOKEN = 100
_TOKENS_PER_BATCH = 2048
_POOLING_FILE = "1_Pooling/config.json"


@dataclass(frozen=True)
class TextEncoder:
    """One exact encoder: `revision` is a commit of a hub model, or a digest of a folder's files."""

    name: str
    revision: str
    pooling: str
    max_tokens: int

    @classmethod
    def resolve(cls, name: str, *, pooling: str = "auto", max_tokens: int = 512) -> "TextEncoder":
        """Pin `name` to a revision. A model that was downloaded once is resolved without a network."""
        if Path(name).is_dir():
            name = str(Path(name).resolve())
            revision = _folder_digest(Path(name))
        else:
            with _loading(name):
                revision = _hub_file(name, "config.json").parent.name
        if pooling == "auto":
            with _loading(name):
                pooling = _declared_pooling(name, revision)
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
        for batch, vectors in self._batches(missing, device) if missing else ():
            found.update(zip(batch, (vector.tobytes() for vector in vectors), strict=True))
            cache.put({keys[text]: found[text] for text in batch})
        flat = bytearray().join(found[text] for text in cleaned)
        return np.frombuffer(flat, dtype=np.float32).reshape(len(texts), -1)

    def _batches(self, texts: list[str], device: str) -> Iterator[tuple[list[str], np.ndarray]]:
        """Encode texts of similar length together, longest first, so that little is spent on padding."""
        import torch

        tokenizer, model = self._load()
        model.to(device).eval()
        cut = {"truncation": True, "max_length": min(self.max_tokens, tokenizer.model_max_length)}
        chunks = (texts[start : start + 4096] for start in range(0, len(texts), 4096))
        lengths = np.array([len(ids) for chunk in chunks for ids in tokenizer(chunk, **cut)["input_ids"]])
        order = np.argsort(-lengths, kind="stable")
        with tqdm(total=len(texts), desc="Encoding item text", unit="item", mininterval=1) as progress:
            while len(order):
                chosen, order = np.split(order, [max(1, _TOKENS_PER_BATCH // max(1, lengths[order[0]]))])
                batch = [texts[index] for index in chosen]
                inputs = tokenizer(batch, padding=True, return_tensors="pt", **cut).to(device)
                with torch.inference_mode():
                    states = model(**inputs).last_hidden_state
                    mask = inputs["attention_mask"].unsqueeze(-1)
                    vectors = states[:, 0] if self.pooling == "cls" else (states * mask).sum(1) / mask.sum(1)
                yield batch, vectors.cpu().numpy()
                progress.update(len(batch))

    def _load(self) -> tuple[Any, Any]:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        local = Path(self.name).is_dir()
        if local and _folder_digest(Path(self.name)) != self.revision:
            raise SettingsError(f"The text encoder in {self.name} has changed. Restore it, or train again.")
        source: dict[str, Any] = {"trust_remote_code": False, **({} if local else {"revision": self.revision})}
        with _loading(self.name):
            tokenizer = transformers.AutoTokenizer.from_pretrained(self.name, padding_side="right", **source)
            model = transformers.AutoModel.from_pretrained(self.name, **source)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer, (model.get_encoder() if model.config.is_encoder_decoder else model).float()


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"Cannot load the text encoder {name!r}: {str(error).strip().splitlines()[0]}\n"
            "Check the name and the network. Without a network, pass a model's folder as --text_encoder, "
            "or precomputed vectors as --item_vectors."
        ) from error


def _hub_file(name: str, file: str, revision: str | None = None) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, file, revision=revision)
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, file, revision=revision))


def _declared_pooling(name: str, revision: str) -> str:
    """Sentence encoders state their pooling in a file of their own; any other model is read at [CLS].

    The answer is cached, since the hub's cache need not record that a file is absent.
    """
    key, cache = content_key("pooling", name, revision), Cache()
    if known := cache.get_one(key):
        return known.decode()
    path = Path(name, _POOLING_FILE)
    try:
        path = path if Path(name).is_dir() else _hub_file(name, _POOLING_FILE, revision)
    except OSError as error:
        responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
        if not any(response is not None and response.status_code == 404 for response in responses):
            raise OSError("its pooling could not be looked up; set --text_pooling to cls or mean.") from error
    declared = json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
    pooling = "mean" if declared.get("pooling_mode_mean_tokens") or declared.get("pooling_mode") == "mean" else "cls"
    cache.put({key: pooling.encode()})
    return pooling


def _folder_digest(folder: Path) -> str:
    digests = []
    for path in sorted(path for path in folder.iterdir() if path.is_file()):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return content_key(*digests).hex()
