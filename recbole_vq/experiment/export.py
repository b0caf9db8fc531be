"""From a trained model to its model folder."""

from dataclasses import asdict
from typing import Any

import numpy as np

from recbole_vq.config import OUR_MODELS, Config
from recbole_vq.data.item_text import item_texts
from recbole_vq.models.hashing import HashingRecommender
from recbole_vq.models.vqrec import VQRec
from recbole_vq.search.ranks import tie_order
from recbole_vq.store.folder import ModelFolder


def folder_content(config: Config, model: Any, dataset: Any) -> ModelFolder | None:
    """All that serving needs, or None for a model without codes. Items and users are numbered from 0, unpadded."""
    split = dataset.split
    whole = split.all_training()
    items = {"popularity": whole.item_counts()[1:], "tie_order": tie_order(split.shape[1] - 1, config["seed"])}
    users = {"history_starts": np.append(whole.starts()[1:], len(whole.items)), "history_items": whole.items - 1}
    parts: dict[str, Any] = {"items.safetensors": items, "users.safetensors": users}
    settings = dict(config.settings)
    if isinstance(model, HashingRecommender):
        kind, encoder = "bits", None
        users["codes"], items["codes"] = (codes[1:] for codes in model.packed_codes())
    elif isinstance(model, VQRec) and model.quantiser is not None:
        kind, encoder = "codes", dataset.text_encoder
        items["codes"] = model.item_inputs[1:].cpu().numpy()
        parts["weights.safetensors"] = model.served_weights()
        parts["quantiser.safetensors"] = model.quantiser.tensors()
        settings["code_positions"] = items["codes"].shape[1]
        settings["text_pooling"] = encoder.pooling if encoder else settings["text_pooling"]
    else:
        return None
    items["training_counts"] = split.item_counts()[1:]
    users["history_items"] = users["history_items"].astype(np.int32)
    parts["item_ids.json"], parts["user_ids.json"] = (
        dataset.tokens(field) for field in (dataset.iid_field, dataset.uid_field)
    )
    parts["item_texts.json"] = (
        dataset.known_texts() if hasattr(dataset, "domains") else item_texts(dataset, required=False)
    )
    settings["time_cutoffs"] = [
        cutoff if isinstance(cutoff, int | float) else str(cutoff) for cutoff in settings["time_cutoffs"]
    ]
    info = {
        "model": next(kind.__name__ for kind in type(model).__mro__ if kind.__name__ in OUR_MODELS),
        "kind": kind,
        "dataset": dataset.describe(),
        "text_encoder": encoder and asdict(encoder),
        "recommend_seen": config["recommend_seen"],
        "settings": settings,
    }
    return ModelFolder(info, parts)
