"""VQRank: VQRecPlus, whose candidates a ranker orders from counts that are always current."""

import logging
from typing import Any

from recbole_vq.plugin.config import require_our_config
from recbole_vq.plugin.data.item_text import item_texts
from recbole_vq.plugin.models.vqrecplus import VQRecPlus

logger = logging.getLogger(__name__)


class VQRank(VQRecPlus):
    """The ranker is switched on in props/VQRank.yaml. Where items have no text, each gets a vector of its own."""

    needs_order = False
    text_is_optional = True

    def __init__(self, config: Any, dataset: Any) -> None:
        require_our_config(self, config)
        given = any(config[key] for key in ("item_vectors", "item_index", "item_codes", "pretrained"))
        if config["item_embedding"] == "codes" and not given and not _has_text(dataset):
            logger.info("The items have no text, so each learns a vector of its own.")
            # Random ids have no similarities to start from, and validate better without that term.
            has_similarities = config["similarity_term"] and config["id_start"] == "behaviour"
            for key, value in {"item_embedding": "ids", "similarity_term": has_similarities}.items():
                config[key] = config.settings[key] = value
        super().__init__(config, dataset)


def _has_text(dataset: Any) -> bool:
    return hasattr(dataset, "domains") or any(item_texts(dataset, required=False))
