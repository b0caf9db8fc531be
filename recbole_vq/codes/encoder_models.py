"""Text encoders in memory: one of sentence-transformers with all its steps, or a bare network with a pooling."""

from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
import transformers

from recbole_vq.codes.encoder_files import MODULES, EncoderFiles
from recbole_vq.errors import SettingsError

_SENTENCE_SETTINGS = ("config_sentence_transformers.json", "sentence_bert_config.json")
_UNUSED_PARTS = {"pooler", "decoder"}
"""No vector passes through these, and many published encoders leave them out."""


class LoadedEncoder(Protocol):
    def lengths(self, texts: list[str]) -> list[int]:
        """About how many tokens of each text are read."""

    def vectors(self, texts: list[str]) -> np.ndarray:
        """[texts, width] of float32."""


def load_encoder(files: EncoderFiles, pooling: str, max_tokens: int, device: str) -> LoadedEncoder:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # Building a layer draws random numbers, and a run's weights must not depend on whether its text was cached.
    with torch.random.fork_rng(devices=[]):
        if pooling != "auto":
            return files.load(partial(_BareEncoder, pooling=pooling, max_tokens=max_tokens, device=device))
        # sentence-transformers takes a file that it cannot reach for one that does not exist, and uses defaults.
        for file in _SENTENCE_SETTINGS:
            files.find(file)
        modules = files.read(MODULES)
        if foreign := [step["type"] for step in modules if not step["type"].startswith("sentence_transformers.")]:
            raise SettingsError(
                f"The text encoder {files.name!r} brings code of its own, {foreign[0]}, which is never run. "
                "Choose another --text_encoder, or compute its vectors yourself and pass them as --item_vectors."
            )
        return files.load(partial(_SentenceEncoder, subfolder=modules[0]["path"], max_tokens=max_tokens, device=device))


def has_cls_token(files: EncoderFiles) -> bool:
    return files.load(_tokenizer).cls_token is not None


class _SentenceEncoder:
    def __init__(self, name: str, *, subfolder: str, max_tokens: int, device: str, **source: Any) -> None:
        from sentence_transformers import SentenceTransformer

        self.model: Any = SentenceTransformer(name, device=device, **source).float()
        self.tokenizer = None
        if isinstance(network := getattr(self.model[0], "auto_model", None), transformers.PreTrainedModel):
            self.tokenizer = _with_vocabulary(self.model.tokenizer)
            self.model.max_seq_length = min(max_tokens, self.model.max_seq_length or max_tokens)
            # sentence-transformers does not pass on which weights were missing, so they are read once more.
            _whole_network(type(network), name, config=network.config, subfolder=subfolder, **source)

    def lengths(self, texts: list[str]) -> list[int]:
        if self.tokenizer is None:
            return [len(text.split()) for text in texts]
        return _token_counts(self.tokenizer, texts, self.model.max_seq_length)

    def vectors(self, texts: list[str]) -> np.ndarray:
        return self.model.encode(texts, batch_size=len(texts), show_progress_bar=False)


class _BareEncoder:
    def __init__(self, name: str, *, pooling: str, max_tokens: int, device: str, **source: Any) -> None:
        self.tokenizer = _tokenizer(name, **source)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        config = transformers.AutoConfig.from_pretrained(name, **source)
        # AutoModel would give T5 a decoder, which a folder with its encoder alone cannot run.
        listed = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
        network = _whole_network(
            transformers.AutoModelForTextEncoding if listed else transformers.AutoModel, name, **source
        )
        self.network = (network.get_encoder() if network.config.is_encoder_decoder else network).float()
        self.network.to(device).eval()
        self.pooling, self.device = pooling, device
        self.max_tokens = min(max_tokens, self.tokenizer.model_max_length)

    def lengths(self, texts: list[str]) -> list[int]:
        return _token_counts(self.tokenizer, texts, self.max_tokens)

    @torch.inference_mode()
    def vectors(self, texts: list[str]) -> np.ndarray:
        inputs = self.tokenizer(texts, padding=True, truncation=True, max_length=self.max_tokens, return_tensors="pt")
        states = self.network(**inputs.to(self.device)).last_hidden_state
        mask = inputs["attention_mask"].unsqueeze(-1)
        vectors = states[:, 0] if self.pooling == "cls" else (states * mask).sum(1) / mask.sum(1)
        return vectors.cpu().numpy()


def _tokenizer(name: str, **source: Any) -> Any:
    return _with_vocabulary(transformers.AutoTokenizer.from_pretrained(name, padding_side="right", **source))


def _with_vocabulary(tokenizer: Any) -> Any:
    """transformers builds a tokenizer even where its files are missing, and that one knows no word."""
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise OSError("the files of its tokenizer are missing.")
    return tokenizer


def _token_counts(tokenizer: Any, texts: list[str], most: int) -> list[int]:
    return [len(ids) for ids in tokenizer(texts, truncation=True, max_length=most)["input_ids"]]


def _whole_network(kind: Any, name: str, **options: Any) -> Any:
    network, report = kind.from_pretrained(name, output_loading_info=True, **options)
    if missing := sorted(key for key in report["missing_keys"] if key.split(".")[0] not in _UNUSED_PARTS):
        raise SettingsError(
            f"The text encoder {name!r} lacks {len(missing)} of its weights, such as {missing[0]}, which would be "
            "random. Download or save it again, or choose another --text_encoder."
        )
    return network
