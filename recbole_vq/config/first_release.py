"""The settings that release 0.1.0 recorded, which go on meaning what they meant then."""

from collections.abc import Mapping
from typing import Any

RETUNED = ("quantiser", "softmax_samples", "sampled_softmax_above", "stopping_step", "alignment_epochs")
"""Its settings that now have another default for some model."""
# What that release did, where a setting that it lacked now has another default.
_IMPLIED = {"dense_rate_limit": None, "position_scale": 1.0}
_IMPLIED_FOR_CODES = {"table_rate_factor": 1.0, "scale_table_rate": False, "also_from_scratch": False}
_ALWAYS_RECORDED = {"ENTITY_ID_FIELD", "recommend_seen", "weight_averaging", "sequence_encoder"}
_RECORDED_SINCE = "yardsticks"


def implied_by(recorded: Mapping[str, Any]) -> dict[str, Any]:
    """The settings to add to `recorded`, if those are all that a text model's run of that release had."""
    if _RECORDED_SINCE in recorded or not recorded.keys() >= _ALWAYS_RECORDED:
        return {}
    return _IMPLIED | (_IMPLIED_FOR_CODES if "code_positions" in recorded else {})
