"""What `info` says about a model folder."""

import copy
from typing import Any

from recbole_vq.families.registry import family_of
from recbole_vq.store.state import State


def describe(state: State, version: int) -> dict[str, Any]:
    info, offered, log = state.info, int(state.offered.sum()), state.log
    return {
        "model": info["model"],
        "version": version,
        "ranker": "ranker" in state.arrays,
        "items": offered,
        "retired_items": len(state.items) - offered,
        "added_items": len(state.items) - info["dataset"]["items"],
        "users": state.count_users(),
        "events": len(log),
        "added_events": state.added - info.get("added_before", 0),
        "latest_time": log.latest if log.timed and len(log) else None,
        "kinds": [*log.kind_names],
        "attributes": dict(state.attribute_types),
        "bytes_per_item": family_of(info["kind"]).bytes_per_item(state.arrays),
        "text_encoder": copy.deepcopy(info["text_encoder"]),
        "recommend_seen": info["recommend_seen"],
        "refit": info["settings"]["refit"],
        "dataset": copy.deepcopy(info["dataset"]),
    }
