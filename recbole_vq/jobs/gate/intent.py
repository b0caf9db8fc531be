"""What the user has changed on purpose since the version in service. The gate does not hold that against a new one."""

from collections.abc import Mapping
from typing import Any

from recbole_vq.corpus.corpus import Provenance
from recbole_vq.plugin.data.loading import FILTERS

ROW_FILTERS = frozenset(
    {"at_least", "at_most", "duplicates", "k_core", "weight", "weights", "rating", "liked_from", *FILTERS}
)
"""The options and settings that decide which rows of an export count."""
_OF_READING = ROW_FILTERS | {"text", "in_order"}
_COLUMNS = ("time", "basket", "kind")
_OF_THE_PLACE = {"model", "dataset", "data_path"}


def changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> set[str]:
    """Between the `info` of two versions. What `fit` chose by itself, such as the epochs, is no change."""
    given = {*old.get("given", ()), *new["given"]} - _OF_THE_PLACE
    before = old.get("given", {}) | old["settings"]
    after = new["given"] | new["settings"]
    changed = {key for key in given if before.get(key) != after.get(key)}
    if _model_name(old) != _model_name(new):
        return {"model"} | (changed & ROW_FILTERS)
    # `fit MODEL` passes the encoder on as if it were given, and by its full name.
    if old["text_encoder"] == new["text_encoder"]:
        changed.discard("text_encoder")
    return changed


def changed_options(old: Provenance, new: Provenance) -> set[str]:
    """Of those that two exports were read with. A column that only has another name is no change."""
    before = old.options
    after = new.options
    changed = {key for key in _OF_READING if (before.get(key) or None) != (after.get(key) or None)}
    changed |= {key for key in _COLUMNS if bool(before.get(key)) != bool(after.get(key))}
    return changed


def _model_name(info: Mapping[str, Any]) -> str:
    return info["settings"].get("model", info["model"])
