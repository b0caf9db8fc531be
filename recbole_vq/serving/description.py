"""What `info` says about a model folder."""

from typing import Any

from recbole_vq.serving.catalogue import retired
from recbole_vq.store.folder import ModelFolder


def describe(content: ModelFolder) -> dict[str, Any]:
    info, gone = content.info, retired(content)
    return {
        "model": info["model"],
        "items": int((~gone).sum()),
        "retired_items": int(gone.sum()),
        "added_items": len(gone) - info["dataset"]["items"],
        "users": len(content.parts["user_ids.json"]),
        "bytes_per_item": content.parts["items.safetensors"]["codes"].shape[1],
        "text_encoder": info["text_encoder"],
        "recommend_seen": info["recommend_seen"],
        "refit": info["settings"]["refit"],
        "dataset": info["dataset"],
    }
