"""What a run reads besides its split: whether that has changed, and whether it gives the answers away."""

import logging
from typing import Any

import numpy as np

from recbole_vq.plugin.data.item_text import item_texts
from recbole_vq.plugin.data.split import Stage, fingerprint

logger = logging.getLogger(__name__)


def input_digest(dataset: Any) -> str:
    """Of the events' own columns, and of the text and vectors that the model reads."""
    config, arrays = dataset.config, [*dataset.events().columns().values()]
    for domain in getattr(dataset, "domains", [dataset]):
        if config["ranker"] or getattr(config.model_class, "reads_text", False):
            arrays.append(np.frombuffer("\n".join(item_texts(domain, required=False)).encode(), dtype=np.uint8))
        if getattr(domain, "reads_vectors", False):
            arrays.append(domain.item_vectors())
    return fingerprint(*arrays)


def pretraining_leaks(config: Any, dataset: Any) -> list[str]:
    """A warning, if the pre-trained model may have seen this run's held-out interactions."""
    if not (source := getattr(dataset, "pretrained", None)):
        return []
    own = dataset.describe()
    stored = source.info["dataset"]
    trained_on = source.arrays["items"]["training_counts"]
    if own["fingerprint"] == stored["fingerprint"]:
        counts = dataset.split.item_counts()[1:]
        leaks = bool((trained_on[: len(counts)] > counts).any())
    elif "domains" in stored:
        leaks = any(own["fingerprint"] == domain["fingerprint"] for domain in stored["domains"]) and any(
            source.info["settings"].get(key) != config.settings.get(key) for key in ("split_by", "eval_args")
        )
    else:
        leaks = _holds_test_rows(source, dataset)
    if not leaks:
        return []
    warning = (
        f"{config['pretrained']} was refitted or trained on another split of these interactions, so it has seen "
        "held-out ones, and this run's metrics are too high."
    )
    logger.warning(warning)
    return [warning]


def _holds_test_rows(source: Any, dataset: Any) -> bool:
    """Whether a tenth of the held-out pairs of user and item are among the source's events, by their ids."""
    events = dataset.events()
    held_out = events.take(np.flatnonzero(dataset.split.stages > Stage.VALID_CONTEXT)[:20_000])
    users, items = (np.array(dataset.tokens(field), dtype=object) for field in (dataset.uid_field, dataset.iid_field))
    pairs = set(zip(users[held_out.users], items[held_out.items], strict=True))
    their_users, their_items = np.array(source.user_ids, dtype=object), np.array(source.items.ids, dtype=object)
    theirs = zip(their_users[source.events.users], their_items[source.events.items], strict=True)
    return 10 * len(pairs.intersection(theirs)) > len(pairs)
