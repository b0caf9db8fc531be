"""A corpus and a version as the contents of files, and back, checked so that no later code trips over them.

A part is a dict of arrays in a .safetensors, one array in a .npy, and else any JSON value.
"""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from recbole_vq.corpus.corpus import Corpus, Edit, Provenance, Removal, SignIn
from recbole_vq.corpus.corrections import Corrections
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.store.content import Version
from recbole_vq.store.manifest import StoredCorpus, StoredVersion
from recbole_vq.store.mapped import HEADS_PART, event_parts, stored_events

_ARRAYS = ".safetensors"
_REMOVALS = "removals.safetensors"
_SIGN_INS = "sign_ins.json"
_HASHES = ("users", "items", "pairs")
# Format 2 has the erasures in a part of another name.
CORRECTION_PARTS = ("ledger.safetensors", "later.safetensors", _REMOVALS, _SIGN_INS)


class Misfit(ValueError):
    """Parts that do not fit together."""


def corpus_parts(corpus: Corpus) -> dict[str, Any]:
    items = corpus.items
    origins = {"origins": corpus.origins}
    if corpus.loose_times is not None:
        origins["loose_times"] = corpus.loose_times
    ledger = {
        "retired": corpus.retired,
        "offered_items": np.fromiter(corpus.offer_times, np.int64),
        "offered_at": np.fromiter(corpus.offer_times.values(), np.float64),
        "edited_items": np.fromiter(corpus.edits, np.int64),
        "edited_at": np.array([edit.time for edit in corpus.edits.values()], dtype=np.float64),
        "edited_from": np.array([edit.before for edit in corpus.edits.values()], dtype=np.int64),
        "erased_users": np.fromiter(corpus.erasures, np.int64),
        "erased_until": np.fromiter(corpus.erasures.values(), np.float64),
        "event_ids": corpus.event_ids,
    }
    attributes = [
        {
            "name": name,
            "numeric": values.dtype != object,
            "type": items.attribute_types[name],
            "values": _without_nan(values),
        }
        for name, values in items.attributes.items()
    ]
    return {
        **event_parts(corpus.events, len(corpus.user_ids), len(items)),
        "origins.safetensors": origins,
        "ledger.safetensors": ledger,
        "item_ids.json": items.ids,
        "item_texts.json": items.texts,
        "item_attributes.json": attributes,
        "user_ids.json": corpus.user_ids,
        **_optional_parts(corpus),
    }


def corpus_from(stored: StoredCorpus, parts: Mapping[str, Any]) -> Corpus:
    attributes = {
        column["name"]: np.array(column["values"], dtype=np.float64 if column["numeric"] else object)
        for column in parts["item_attributes.json"]
    }
    types = {column["name"]: column["type"] for column in parts["item_attributes.json"] if "type" in column}
    kind_names = tuple(stored.kind_names)
    if heads := parts.get(HEADS_PART + _ARRAYS):
        events = stored_events(heads, parts, kind_names)
    else:
        events = Events(**parts["events.safetensors"], kind_names=kind_names)
    ledger = parts["ledger.safetensors"]
    edits = map(Edit, ledger["edited_at"].tolist(), ledger["edited_from"].tolist())
    corrections = corrections_from(parts)
    corpus = Corpus(
        user_ids=parts["user_ids.json"],
        items=Items(parts["item_ids.json"], parts["item_texts.json"], tuple(stored.text_fields), attributes, types),
        events=events,
        provenance=Provenance(**stored.provenance),
        added=stored.added,
        retired=ledger["retired"],
        offer_times=_mapping(ledger["offered_items"], ledger["offered_at"]),
        edits=dict(zip(ledger["edited_items"].tolist(), edits, strict=True)),
        erasures=corrections.erasures,
        removals=corrections.removals,
        sign_ins=corrections.sign_ins,
        event_ids=ledger["event_ids"],
        **parts["origins.safetensors"],
    )
    _check_corpus(corpus)
    return corpus


def corrections_from(parts: Mapping[str, Any]) -> Corrections:
    """From those of `CORRECTION_PARTS` that are given."""
    ledger = parts.get("ledger.safetensors") or parts.get("later.safetensors")
    erasures = _mapping(ledger["erased_users"], ledger["erased_until"]) if ledger else {}
    sign_ins = {visitor: SignIn(customer, moment) for visitor, customer, moment in parts.get(_SIGN_INS, ())}
    return Corrections(erasures, _removals_from(parts.get(_REMOVALS, {})), sign_ins)


def version_parts(version: Version) -> dict[str, Any]:
    assert "ties" not in version.arrays
    return {name + _ARRAYS: part for name, part in version.arrays.items()} | {
        "ties.safetensors": {"tie_order": version.tie_order},
        "item_ids.json": version.item_ids,
        "item_texts.json": version.item_texts,
        "user_ids.json": version.user_ids,
    }


def version_from(stored: StoredVersion, parts: Mapping[str, Any]) -> Version:
    arrays = {name.removesuffix(_ARRAYS): part for name, part in parts.items() if name.endswith(_ARRAYS)}
    ties = arrays.pop("ties")
    version = Version(
        info=stored.info,
        arrays=arrays,
        item_ids=parts["item_ids.json"],
        item_texts=parts["item_texts.json"],
        user_ids=parts["user_ids.json"],
        tie_order=ties["tie_order"],
        edits_until=stored.edits_until,
    )
    if not len(version.item_ids) == len(version.item_texts) == len(version.tie_order):
        raise Misfit("the items' columns differ in length")
    return version


def _optional_parts(corpus: Corpus) -> dict[str, Any]:
    removals = {}
    for name, removal in corpus.removals.items():
        removals[f"{name}/period"] = np.array([removal.after, removal.before], dtype=np.float64)
        removals[f"{name}/takes_untimed"] = np.array([removal.takes_untimed])
        removals |= {f"{name}/{kind}": hashes for kind in _HASHES if (hashes := getattr(removal, kind)) is not None}
    sign_ins = [[visitor, *sign_in] for visitor, sign_in in corpus.sign_ins.items()]
    return {part: value for part, value in ((_REMOVALS, removals), (_SIGN_INS, sign_ins)) if value}


def _removals_from(arrays: Mapping[str, np.ndarray]) -> dict[str, Removal]:
    removals = {}
    for name in sorted({key.partition("/")[0] for key in arrays}):
        after, before = arrays[f"{name}/period"].tolist()
        hashes = {kind: arrays.get(f"{name}/{kind}") for kind in _HASHES}
        takes_untimed = bool(arrays[f"{name}/takes_untimed"][0])
        removals[name] = Removal(after=after, before=before, takes_untimed=takes_untimed, **hashes)
    return removals


def _check_corpus(corpus: Corpus) -> None:
    items, events = corpus.items, corpus.events
    for name, texts in (("item ids", items.ids), ("item texts", items.texts), ("user ids", corpus.user_ids)):
        if not isinstance(texts, list) or {*map(type, texts)} - {str}:
            raise Misfit(f"the {name} are no list of text")
    per_item: list[Sized] = [items.texts, corpus.retired, *items.attributes.values()]
    if {*map(len, per_item)} != {len(items)} or corpus.retired.dtype != bool:
        raise Misfit("the items' columns differ in length")
    per_event: list[Sized] = [*events.columns().values(), corpus.origins, corpus.known_times()]
    if {*map(len, per_event)} != {len(events)}:
        raise Misfit("the events' columns differ in length")
    numbered = {
        "users": (events.users, len(corpus.user_ids)),
        "items": (events.items, len(items)),
        "kinds": (events.kinds, len(events.kind_names)),
    }
    for name, (numbers, count) in numbered.items():
        if numbers is not None and len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
            raise Misfit(f"the events have {name} with no name")


def _mapping(keys: np.ndarray, values: np.ndarray) -> dict[int, float]:
    return dict(zip(keys.tolist(), values.tolist(), strict=True))


def _without_nan(values: np.ndarray) -> list[Any]:
    """JSON has no NaN."""
    return [value if value == value else None for value in values.tolist()]
