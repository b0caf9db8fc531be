"""From the parts of a folder of any format version to its content, checked so that no later code trips over it."""

from collections.abc import Mapping, Sized
from pathlib import Path
from typing import Any

import numpy as np

from recbole_vq.schema.events import Events
from recbole_vq.schema.items import Items
from recbole_vq.store.content import Later, ModelFolder
from recbole_vq.store.manifest import MANIFEST, Manifest, damaged
from recbole_vq.store.mapped import HEADS_PART, stored_events


def assembled(folder: Path, manifest: Manifest, parts: Mapping[str, Any]) -> ModelFolder:
    """Each part fits its digest, so a fault that is found here is the manifest's."""
    arrays = {Path(name).stem: part for name, part in parts.items() if name.endswith(".safetensors")}
    try:
        content = (_first if manifest.format_version == 1 else _current)(manifest, parts, arrays)
        fault = _fault(content)
    except KeyError as error:
        raise damaged(folder / MANIFEST, f"leads to no {error.args[0]}") from error
    except (TypeError, ValueError, IndexError) as error:
        raise damaged(folder / MANIFEST, "names parts that do not fit together") from error
    if fault:
        raise damaged(folder / MANIFEST, f"names parts that do not fit together: {fault}")
    return content


def _current(manifest: Manifest, parts: Mapping[str, Any], arrays: dict[str, Any]) -> ModelFolder:
    attributes = {
        column["name"]: np.array(column["values"], dtype=np.float64 if column["numeric"] else object)
        for column in parts["item_attributes.json"]
    }
    items = Items(parts["item_ids.json"], parts["item_texts.json"], tuple(manifest.text_fields), attributes)
    if HEADS_PART in arrays:
        events = stored_events(arrays.pop(HEADS_PART), parts, tuple(manifest.kind_names))
    else:
        events = Events(**arrays.pop("events"), kind_names=tuple(manifest.kind_names))
    catalogue, later = arrays.pop("catalogue"), Later(**arrays.pop("later"))
    users = parts["user_ids.json"]
    return ModelFolder(manifest.info, items, users, events, arrays, **catalogue, later=later, changed=manifest.changed)


def _first(manifest: Manifest, parts: Mapping[str, Any], arrays: dict[str, Any]) -> ModelFolder:
    """Format 1 holds each user's items in order, and no times. It has `retired` from its first change on."""
    info, items, users = manifest.info, arrays["items"], arrays.pop("users")
    ids, user_ids = parts["item_ids.json"], parts["user_ids.json"]
    lengths = np.diff(users.pop("history_starts")).astype(np.int32)
    events = Events(np.repeat(np.arange(len(user_ids), dtype=np.int32), lengths), users.pop("history_items"))
    if users:
        arrays["users"] = users | {"event_counts": lengths}
    del items["popularity"]
    if info["dataset"]["items"] > len(ids) or info["dataset"]["users"] != len(user_ids):
        raise ValueError("The counts are not those of the ids.")
    changed = "retired" in items
    tie_order, retired = items.pop("tie_order"), items.pop("retired", np.zeros(len(ids), dtype=bool))
    texts = parts["item_texts.json"]
    return ModelFolder(info, Items(ids, texts), user_ids, events, arrays, tie_order, retired, changed=changed)


def _fault(content: ModelFolder) -> str | None:
    items, events = content.items, content.events
    for name, texts in (("item ids", items.ids), ("item texts", items.texts), ("user ids", content.user_ids)):
        if not isinstance(texts, list) or {*map(type, texts)} - {str}:
            return f"the {name} are no list of text"
    per_item: list[Sized] = [items.texts, content.tie_order, content.retired, *items.attributes.values()]
    if {*map(len, per_item)} != {len(items)} or content.retired.dtype != bool:
        return "the items' columns differ in length"
    if {*map(len, events.columns().values())} != {len(events)} or len(content.later.times) > len(events):
        return "the events' columns differ in length"
    numbered = {
        "users": (events.users, len(content.user_ids)),
        "items": (events.items, len(items)),
        "kinds": (events.kinds, len(events.kind_names)),
    }
    for name, (numbers, count) in numbered.items():
        if numbers is not None and len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
            return f"the events have {name} with no name"
    return None
