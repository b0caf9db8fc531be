"""Adding, updating and retiring items. Each function maps one state of a model folder to the next."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.serving.catalogue import Id, Ids, Names, id_list, retired, some
from recbole_vq.store.folder import ModelFolder
from recbole_vq.tables.text import tidy

logger = logging.getLogger(__name__)

MAX_TEXT_LENGTH = 1_000_000

NewItems: TypeAlias = Mapping[Id, str] | Mapping[str, str] | pd.Series | Ids
_SURROGATE = re.compile("[\ud800-\udfff]")
_BAD_ID = re.compile(r"^$|^\s|\s$|[\x00-\x1f\ud800-\udfff]")


def with_items(
    content: ModelFolder, items: NewItems, *, vectors: ArrayLike | None = None, replace: bool = False
) -> ModelFolder:
    """Give each of `items` a code and put it on offer. With `replace`, retire every other item."""
    if content.info["kind"] != "codes":
        raise SettingsError(
            f"{content.info['model']} learns an item's code from its interactions, so it cannot add items by their "
            "text. Train it again with the new items, or use VQRecPlus."
        )
    ids, texts = _checked(items)
    codes = encode(content, ids, texts, vectors)
    arrays = dict(content.parts["items.safetensors"], retired=retired(content) | replace)
    all_ids, before = content.parts["item_ids.json"], len(arrays["codes"])
    numbers = Names("item", all_ids).numbers(ids)
    new = np.flatnonzero(numbers < 0)
    numbers[new] = before + np.arange(len(new))

    # New items take random places in the tie order, so that ties favour neither them nor the old ones.
    places = np.random.default_rng([content.info["settings"]["seed"], before]).uniform(-1, before, len(new))
    tie_order = np.concatenate([arrays["tie_order"], places]).argsort().argsort()
    arrays = {name: np.pad(array, [(0, len(new)), (0, 0)][: array.ndim]) for name, array in arrays.items()}
    arrays["tie_order"], arrays["codes"][numbers], arrays["retired"][numbers] = tie_order, codes, False
    arrays["training_counts"][before:] = new_item_count(content)
    all_texts = content.parts["item_texts.json"] + [""] * len(new)
    for number, text in zip(numbers.tolist(), texts, strict=True):
        all_texts[number] = text or all_texts[number]
    logger.info(f"Items: {len(new):,} new, {len(ids) - len(new):,} updated, {(~arrays['retired']).sum():,} on offer")
    parts = {"item_ids.json": all_ids + [ids[at] for at in new], "item_texts.json": all_texts}
    return ModelFolder(content.info, content.parts | parts | {"items.safetensors": arrays})


def without_items(content: ModelFolder, items: Ids, *, undo: bool = False, unknown: str = "raise") -> ModelFolder:
    """Retire `items`, or with `undo` put them on offer again."""
    numbers = Names("item", content.parts["item_ids.json"]).find(items, "items", unknown)
    before = retired(content)
    after = before.copy()
    after[numbers] = not undo
    logger.info(f"Items: {(before != after).sum():,} {'restored' if undo else 'retired'}, {(~after).sum():,} on offer")
    arrays = dict(content.parts["items.safetensors"], retired=after)
    return ModelFolder(content.info, content.parts | {"items.safetensors": arrays})


def new_item_count(content: ModelFolder) -> int:
    """The interactions that the popularity term credits a new item with: those of the average trained item.

    Its own zero says only that it was not on offer, and the term would take it for an item that nobody wanted.
    """
    return round(content.parts["items.safetensors"]["training_counts"][: content.info["dataset"]["items"]].mean())


def encode(content: ModelFolder, ids: list[str], texts: list[str], vectors: ArrayLike | None) -> np.ndarray:
    """Codes [items, D], from `vectors` if there are any, else from `texts`."""
    # These import faiss and the encoder's libraries, which recommending does without.
    from recbole_vq.codes.quantiser import Quantiser
    from recbole_vq.codes.text import TextEncoder

    quantiser = Quantiser.from_tensors(content.parts["quantiser.safetensors"])
    width = len(quantiser.transform)
    if vectors is not None:
        return quantiser.encode(_checked_vectors(vectors, ids, width))
    if not content.info["text_encoder"]:
        raise SettingsError(
            "This model was trained on precomputed vectors, so it cannot read text. Pass the items' own as vectors "
            f"(--vectors), a row of {width} for each."
        )
    if blank := [each for each, text in zip(ids, texts, strict=True) if not text]:
        raise DataError(f"There is no text for the item {some(blank)}. Give each item its text, or leave it out.")
    return quantiser.encode(TextEncoder(**content.info["text_encoder"]).encode(texts))


def _checked(items: Any) -> tuple[list[str], list[str]]:
    """The ids, and each one's text with its white space tidied."""
    if isinstance(items, pd.DataFrame):
        raise SettingsError('items cannot be a DataFrame. Pass a column by id, as in frame.set_index("id")["title"].')
    with_text = isinstance(items, Mapping | pd.Series)
    ids = id_list(items.keys() if with_text else items, "items")
    texts = [text for _, text in items.items()] if with_text else [""] * len(ids)
    if not ids:
        raise DataError("items is empty. Give at least one id with its text.")
    if bad := list(filter(_BAD_ID.search, ids)):
        raise DataError(f"{some(bad)} cannot be an id. Use text with no control character and no space at its ends.")
    if len(set(ids)) < len(ids):
        raise DataError(f"items repeats {some([each for each, n in Counter(ids).items() if n > 1])}. Give each once.")
    for each, text in zip(ids, texts, strict=True):
        if isinstance(text, str) and len(text) > MAX_TEXT_LENGTH:
            raise DataError(f"The text of the item {each!r} is longer than {MAX_TEXT_LENGTH:,} characters. Cut it.")
        if not isinstance(text, str) or _SURROGATE.search(text):
            raise DataError(f"The item {each!r} has {text!r:.60} as its text. Give text; vectors go in vectors=.")
    return ids, [*map(tidy, texts)]


def _checked_vectors(vectors: ArrayLike, ids: list[str], width: int) -> np.ndarray:
    wanted = f"Give {len(ids):,} rows of {width} numbers, made as in training and in the order of the items."
    try:
        matrix = np.atleast_2d(np.asarray(vectors, dtype=np.float32))
    except (ValueError, TypeError) as error:
        raise DataError(f"vectors is no matrix of numbers. {wanted}") from error
    if matrix.shape != (len(ids), width):
        raise DataError(f"vectors has the shape {matrix.shape}. {wanted}")
    if not (finite := np.isfinite(matrix).all(1)).all():
        raise DataError(f"The vector of the item {ids[finite.argmin()]!r} holds NaN or infinity. Compute it again.")
    return matrix
