"""A model folder meets a data set: whose items and users are whose, and codes for the items that are new."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from recbole_vq.corpus.attributes import missing_values
from recbole_vq.corpus.items import Items
from recbole_vq.corpus.names import Names
from recbole_vq.errors import DataError
from recbole_vq.families.registry import family_of
from recbole_vq.families.renumbered import Numbering
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.plugin.data.split import Stage
from recbole_vq.serving.changes.encoding import text_vectors
from recbole_vq.serving.ids import some
from recbole_vq.serving.scoring import inputs_in
from recbole_vq.store.content import Arrays, ModelFolder
from recbole_vq.store.log import EventLog, padded

logger = logging.getLogger(__name__)


def is_own(content: ModelFolder, data: Any) -> bool:
    """Whether the model was trained on this data set."""
    return data.describe()["fingerprint"] == content.info["dataset"]["fingerprint"]


def matched_inputs(content: ModelFolder, data: Any) -> tuple[ScorerInputs, Numbering, np.ndarray]:
    """The inputs of the folder's scorer, their numbers for the data set's, and [items] of bool: what it may list.

    The data set's other items and users follow the folder's own, as they would after `update`. The log is the data
    set's training rows alone, since the folder's holds what was held out.
    """
    stored, items = inputs_in(content), data.items()
    numbers = _item_numbers(stored.items, items, same_data=is_own(content, data))
    known, new = numbers >= 0, np.flatnonzero(numbers < 0)
    users = Names("user", content.user_ids).numbers(data.tokens(data.uid_field))
    users = _with_next_numbers(users, len(content.user_ids))
    numbering = Numbering(_with_next_numbers(numbers, len(stored.items)), users, len(stored.items) + len(new))

    arrays = stored.arrays
    if len(new) and family_of(stored.family).text_width(arrays):
        arrays, known[new] = _encoded(stored, content.info, data, items, new), True
    if not known.any():
        raise DataError(f"The model knows no item of {data.dataset_name}. Score it on the catalogue it was trained on.")
    offered = known & ~padded(content.corpus.retired, numbering.total, False)[numbering.items]
    if not offered.all():
        logger.warning(f"{(~offered).sum():,} items are retired or unknown to the model, and count as misses.")

    training = numbering.events(data.events().take(data.split.stages == Stage.TRAIN))
    inputs = replace(
        stored,
        arrays=arrays,
        items=_joined(stored.items, items, new),
        tie_order=np.append(stored.tie_order, np.arange(len(stored.items), numbering.total)),
        log=EventLog(training, max(len(content.user_ids), users.max() + 1), numbering.total),
    )
    return inputs, numbering, offered


def _item_numbers(stored: Items, items: Items, *, same_data: bool) -> np.ndarray:
    """The number among the `stored` of each of `items`, or -1."""
    numbers = Names("item", stored.ids).numbers(items.ids)
    if not same_data:
        # Two data sets often both number their items from 0, so an id with another text is another item.
        texts = zip(items.texts, (stored.texts[number] for number in numbers), strict=True)
        numbers[[bool(ours and theirs) and ours.split() != theirs.split() for ours, theirs in texts]] = -1
    return numbers


def _with_next_numbers(numbers: np.ndarray, count: int) -> np.ndarray:
    """Each -1 gets the next number from `count` on."""
    missing = numbers < 0
    return np.where(missing, count + missing.cumsum() - 1, numbers)


def _encoded(stored: ScorerInputs, info: dict[str, Any], data: Any, items: Items, new: np.ndarray) -> Arrays:
    """The arrays with the `new` of `items` after the folder's own."""
    logger.info(f"{len(new):,} items are new to the model or have another text, and get codes as in add-items")
    ids, family = [items.ids[at] for at in new], family_of(stored.family)
    given = data.item_vectors()[new] if data.config["item_vectors"] else None
    if given is None and not (info["text_encoder"] and any(items.texts)):
        raise DataError(
            f"The model lacks the item {some(ids)}, and has no way to encode it. Pass --item_vectors, or for a "
            f"model that reads text, give the items theirs. {data.text_advice}"
        )
    texts = [items.texts[at] or items.ids[at] for at in new]
    vectors = text_vectors(info, ids, texts, given, width=family.text_width(stored.arrays) or 0)
    return family.with_items(stored, len(stored.items) + np.arange(len(new)), vectors, [items.texts[at] for at in new])


def _joined(stored: Items, items: Items, new: np.ndarray) -> Items:
    attributes = {}
    for name, values in stored.attributes.items():
        fits = name in items.attributes and stored.can_hold(name, items.attribute_types[name])
        theirs = items.attributes[name] if fits else missing_values(len(items), values.dtype)
        attributes[name] = np.append(values, theirs[new])
    ids, texts = ([column[at] for at in new] for column in (items.ids, items.texts))
    return replace(stored, ids=stored.ids + ids, texts=stored.texts + texts, attributes=attributes)
