"""From a trained model to what a scorer is built from, and to its model folder."""

import json
import logging
from dataclasses import asdict, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from recbole_vq.config import OUR_MODELS, Config
from recbole_vq.data.item_text import items_of
from recbole_vq.experiment.fidelity import difference_from
from recbole_vq.families.materials import Materials
from recbole_vq.families.registry import family_of
from recbole_vq.schema.events import Events
from recbole_vq.search.ranks import tie_order
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.log import EventLog

logger = logging.getLogger(__name__)

_servable: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def materials_of(config: Config, model: Any, dataset: Any, log: EventLog) -> Materials | None:
    """None for a model that has no family, or that its family's scorer would not rank as it ranks itself."""
    if not hasattr(model, "family") or not _servable.get(model, True):
        return None
    if not model.family:
        return _refused(model, "its network is not one that a folder can rebuild.")
    arrays = dict(model.stored_arrays())
    arrays["items"] = {**arrays.get("items", {}), "training_counts": dataset.split.item_counts()[1:]}
    # Dates and paths become text, as they will be when the folder is read.
    settings = json.loads(json.dumps(config.settings, default=str))
    if "quantiser" in arrays:
        settings["code_positions"] = len(arrays["quantiser"]["centroids"])
    ours = (kind.__name__ for kind in type(model).__mro__ if kind.__name__ in OUR_MODELS)
    items = items_of(dataset)
    order = tie_order(len(items), config["seed"])
    materials = Materials(model.family, next(ours, type(model).__name__), settings, arrays, items, order, log)

    if model not in _servable and (difference := difference_from(model, materials, dataset)):
        return _refused(model, difference)
    _servable[model] = True
    return replace(materials, arrays=family_of(materials.family).with_derived(materials))


def folder_content(config: Config, model: Any, dataset: Any) -> ModelFolder | None:
    """All that serving needs, or None as for `materials_of`. Items and users are numbered from 0, unpadded."""
    if not hasattr(model, "family"):
        return None
    events, user_ids = whole_log(dataset), dataset.tokens(dataset.uid_field)
    # What is stored is read from the model, so the log need only have the right size.
    empty = EventLog(events.take(slice(0)), len(user_ids), dataset.item_num - 1)
    if not (materials := materials_of(config, model, dataset, empty)):
        return None
    arrays, settings = dict(materials.arrays), dict(materials.settings)
    if "users" in arrays:
        counts = np.bincount(events.liked().users, minlength=len(user_ids))
        arrays["users"] = {**arrays["users"], "event_counts": counts.astype(np.int32)}
    encoder = dataset.text_encoder if family_of(materials.family).text_width(arrays) else None
    if encoder:
        settings["text_pooling"] = encoder.pooling
    info = {
        "model": materials.model,
        "kind": materials.family,
        "dataset": dataset.describe(),
        "text_encoder": encoder and asdict(encoder),
        "recommend_seen": config["recommend_seen"],
        "settings": settings,
        "recipe": dataset.recipe(),
    }
    retired = np.zeros(len(materials.items), dtype=bool)
    return ModelFolder(info, materials.items, user_ids, events, arrays, materials.tie_order, retired)


def _refused(model: Any, difference: str) -> Materials | None:
    _servable[model] = False
    logger.warning(f"{type(model).__name__} gets no model folder, which would not rank as it does: {difference}")
    return None


def whole_log(dataset: Any) -> Events:
    """Every event, held out or not, with the dislikes last. A user's are in the order of the data set's table."""
    split = dataset.split
    liked, (disliked, _) = dataset.events().take(np.lexsort((split.rows, split.users))), dataset.dislikes()
    columns: dict = {name: np.append(column, getattr(disliked, name)) for name, column in liked.columns().items()}
    for name in ("users", "items"):
        columns[name] = columns[name].astype(np.int32)
    return replace(liked, **columns)
