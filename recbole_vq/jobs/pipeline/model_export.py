"""From a trained model to what a scorer is built from, and to its model folder."""

import json
import logging
from dataclasses import asdict, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from recbole_vq.families.learned import encoded_rows
from recbole_vq.families.registry import family_of
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.search.ranks import tie_order
from recbole_vq.jobs.pipeline.fidelity import difference_from
from recbole_vq.plugin.config import OUR_MODELS, Config
from recbole_vq.plugin.data.corpus_dataset import CorpusDataset
from recbole_vq.plugin.data.split import Stage
from recbole_vq.store.content import Arrays, ModelFolder, Version
from recbole_vq.store.log import EventLog

logger = logging.getLogger(__name__)

_servable: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def inputs_of(config: Config, model: Any, dataset: Any, log: EventLog) -> ScorerInputs | None:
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
        if "word_positions" in settings:
            settings["word_positions"] = len(arrays["quantiser"].get("lexicon", ()))
    ours = (kind.__name__ for kind in type(model).__mro__ if kind.__name__ in OUR_MODELS)
    items = dataset.items()
    order = tie_order(len(items), config["seed"])
    inputs = ScorerInputs(model.family, next(ours, type(model).__name__), settings, arrays, items, order, log)

    if model not in _servable and (difference := difference_from(model, inputs, dataset)):
        return _refused(model, difference)
    _servable[model] = True
    if dataset.meets_new_items:
        inputs = replace(inputs, arrays=_with_later_items(inputs, dataset))
    if "users" in arrays and (dataset.meets_new_items or dataset.meets_new_users):
        inputs = replace(inputs, arrays=_with_later_users(inputs.arrays, dataset))
    return replace(inputs, arrays=family_of(inputs.family).with_derived(inputs))


def folder_content(config: Config, model: Any, dataset: Any) -> ModelFolder | None:
    """All that serving needs, or None as for `inputs_of`. Items and users are numbered from 0, unpadded."""
    if not hasattr(model, "family"):
        return None
    corpus = dataset.corpus()
    # What is stored is read from the model, so the log need only have the right size.
    empty = EventLog(corpus.events.take(slice(0)), len(corpus.user_ids), len(corpus.items))
    if not (inputs := inputs_of(config, model, dataset, empty)):
        return None
    arrays, settings = dict(inputs.arrays), dict(inputs.settings)
    if "users" in arrays:
        is_real = dataset.real_users()[1:]
        arrays["users"] = {name: rows[is_real] for name, rows in arrays["users"].items()}
    if "users" in arrays and not dataset.is_replayed:
        counts = np.bincount(corpus.events.liked().users, minlength=len(corpus.user_ids))
        arrays["users"] = {**arrays["users"], "event_counts": counts.astype(np.int32)}
    encoder = dataset.text_encoder if family_of(inputs.family).text_width(arrays) else None
    if encoder:
        settings["text_pooling"] = encoder.pooling
    if isinstance(dataset, CorpusDataset):
        # Its data is in the folder itself, which may be moved.
        settings.pop("data_path", None)
    info = {
        "model": inputs.model,
        "kind": inputs.family,
        "dataset": dataset.describe(),
        "text_encoder": encoder and asdict(encoder),
        "recommend_seen": config["recommend_seen"],
        "settings": settings,
    }
    return ModelFolder(corpus, Version.of(corpus, info, arrays, inputs.tie_order))


def _with_later_items(inputs: ScorerInputs, dataset: Any) -> Arrays:
    """The arrays as if the items with no training interaction had come after training.

    Such an item then has a code only if it gets one from its text, and is credited with the mean popularity.
    """
    arrays = dict(inputs.arrays)
    items = dict(arrays["items"])
    counts = items["training_counts"]
    is_trained = counts > 0
    if family_of(inputs.family).text_width(arrays):
        items["training_counts"] = np.where(is_trained, counts, round(counts[is_trained].mean()))
    else:
        items["encoded"] = is_trained & encoded_rows(items, len(counts))
    return {**arrays, "items": items}


def _with_later_users(arrays: Arrays, dataset: Any) -> Arrays:
    """The same for users. One with no training interaction has no code, and so gets one from their history."""
    events = dataset.split.known_before(Stage.VALID_CONTEXT)[1:].astype(np.int32)
    encoded = (events > 0) & encoded_rows(arrays["users"], len(events))
    return {**arrays, "users": {**arrays["users"], "event_counts": events, "encoded": encoded}}


def _refused(model: Any, difference: str) -> ScorerInputs | None:
    _servable[model] = False
    logger.warning(f"{type(model).__name__} gets no model folder, which would not rank as it does: {difference}")
    return None
