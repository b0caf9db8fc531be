"""Formats 1 and 2, read as format 3. Such a folder holds one version, and is written anew at its first change."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from recbole_vq.corpus.corpus import EXPORTED, FILE_SETTINGS, LIVE
from recbole_vq.store.manifest import (
    Digest,
    Manifest,
    PartName,
    StoredCorpus,
    StoredVersion,
    Strict,
    Token,
    VersionInfo,
)

RETIRED_SETTINGS = ("order_noise",)
LONG_AGO = 1.0
"""The time of an edit or a retirement that those formats hold, which record none."""
Parts = dict[str, Any]

_NOTHING_LATER = {
    **dict.fromkeys(("event_ids", "edited_items", "edited_from", "erased_users"), np.zeros(0, dtype=np.int64)),
    **dict.fromkeys(("times", "erased_until"), np.zeros(0)),
}
_CORPUS_PARTS = ("item_ids", "item_texts", "item_attributes", "user_ids", "events", "log", "later", "catalogue")


class _Encoder(Strict):
    name: str
    revision: str
    pooling: Literal["cls", "mean"]
    max_tokens: Annotated[int, Field(ge=1)]


class _FirstInfo(VersionInfo):
    model_config = {"extra": "forbid"}

    model: Literal["VQRec", "VQRecPlus", "DLPR", "DLPRPlus", "ITQ"]
    kind: Literal["codes", "bits"]


class _OldManifest(Strict):
    """Format 1 has none of the fields that follow `parts`."""

    format_version: int
    info: dict[str, Any]
    parts: dict[PartName, Digest]
    text_fields: list[str] = []
    kind_names: list[str] = []
    changed: bool = False
    journal: Token | None = None
    lineage: Token | None = None


def migrated_manifest(values: dict[str, Any]) -> Manifest:
    """Raises `ValueError`, pydantic's among them, for values that no release wrote."""
    old = _OldManifest.model_validate(values)
    VersionInfo.model_validate(old.info)
    if old.format_version == 1:
        _check_first(values)
    info = dict(old.info)
    recipe = info.pop("recipe", None)
    settings = info["settings"]
    provenance = {
        "export": info["dataset"]["fingerprint"],
        "imported_at": LONG_AGO,
        "recipe": recipe,
        "file_settings": {key: settings[key] for key in FILE_SETTINGS if key in settings},
        "ordered": _is_ordered(old, recipe),
    }
    info["settings"] = _current_settings(info)
    of_corpus = {name: digest for name, digest in old.parts.items() if _is_of_corpus(name)}
    of_version = {name: digest for name, digest in old.parts.items() if name not in of_corpus}
    corpus = StoredCorpus(
        provenance=provenance, added=0, text_fields=old.text_fields, kind_names=old.kind_names, parts=of_corpus
    )
    version = StoredVersion(number=1, previous=None, export=corpus.export, info=info, parts=of_version)
    return Manifest(
        format_version=old.format_version, corpus=corpus, versions=[version], serving=1, journal=old.journal
    )


def migrated_parts(manifest: Manifest, corpus: Parts, version: Parts) -> tuple[Manifest, Parts, Parts]:
    """The parts of the corpus and of the version as format 3 has them, and the manifest with what they show."""
    if manifest.format_version == 1:
        _first_to_second(manifest, corpus, version)
    later = _NOTHING_LATER | corpus.pop("later.safetensors", {})
    catalogue = corpus.pop("catalogue.safetensors")
    events = corpus.get("events.safetensors")
    count = len(events["items"]) if events else int(corpus["log.safetensors"]["size"][0])
    is_timed = "times" in events if events else bool(corpus["log.safetensors"]["given"][0])

    # Format 2 does not say which later events came live. Taking all of them for live ones loses none.
    exported = count - len(later["times"])
    origins = {"origins": np.repeat(np.array([EXPORTED, LIVE], dtype=np.uint8), [exported, count - exported])}
    if not is_timed:
        origins["loose_times"] = np.append(np.full(exported, np.nan), later["times"])
    corpus["origins.safetensors"] = origins

    trained_items = manifest.versions[0].info["dataset"]["items"]
    edits = dict.fromkeys(range(trained_items, len(catalogue["retired"])), 0)
    edits |= dict(zip(later["edited_items"].tolist(), later["edited_from"].tolist(), strict=False))
    retired = np.flatnonzero(catalogue["retired"])
    corpus["ledger.safetensors"] = {
        "retired": catalogue["retired"],
        "offered_items": retired,
        "offered_at": np.full(len(retired), LONG_AGO),
        "edited_items": np.fromiter(edits, np.int64),
        "edited_at": np.full(len(edits), LONG_AGO),
        "edited_from": np.fromiter(edits.values(), np.int64),
        **{name: later[name] for name in ("event_ids", "erased_users", "erased_until")},
    }

    user_rows = max(map(len, version.get("users.safetensors", {}).values()), default=0)
    version["user_ids.json"] = corpus["user_ids.json"][:user_rows]
    version["ties.safetensors"] = {"tie_order": catalogue["tie_order"]}
    version |= {name: corpus[name] for name in ("item_ids.json", "item_texts.json")}
    version.pop("fold_in.safetensors", None)

    has_order = is_timed or manifest.corpus.provenance["ordered"]
    facts = {"added": count - exported, "provenance": manifest.corpus.provenance | {"ordered": has_order}}
    return manifest.model_copy(update={"corpus": manifest.corpus.model_copy(update=facts)}), corpus, version


def _check_first(values: dict[str, Any]) -> None:
    """Format 1 has no digest of its own, but it says some things twice."""
    info = _FirstInfo.model_validate(values["info"])
    if info.text_encoder is not None:
        _Encoder.model_validate(info.text_encoder)
    if values.keys() != {"format_version", "info", "parts"}:
        raise ValueError("it has a key that format 1 lacks")
    if info.recommend_seen != values["info"]["settings"].get("recommend_seen"):
        raise ValueError("its two values of recommend_seen differ")
    if (info.kind == "codes") != info.model.startswith("VQ"):
        raise ValueError(f"{info.model} is not of the kind {info.kind!r}")


def _first_to_second(manifest: Manifest, corpus: Parts, version: Parts) -> None:
    """Format 1 holds each user's items in order, and no times. It has `retired` from its first change on."""
    items = version["items.safetensors"]
    users = version.pop("users.safetensors")
    item_count = len(corpus["item_ids.json"])
    user_count = len(corpus["user_ids.json"])
    trained = manifest.versions[0].info["dataset"]
    if trained["items"] > item_count or trained["users"] != user_count:
        raise ValueError("The counts are not those of the ids.")

    lengths = np.diff(users.pop("history_starts")).astype(np.int32)
    owners = np.repeat(np.arange(user_count, dtype=np.int32), lengths)
    corpus["events.safetensors"] = {"users": owners, "items": users.pop("history_items")}
    if users:
        version["users.safetensors"] = users | {"event_counts": lengths}
    del items["popularity"]
    retired = items.pop("retired", np.zeros(item_count, dtype=bool))
    corpus["catalogue.safetensors"] = {"tie_order": items.pop("tie_order"), "retired": retired}
    corpus["item_attributes.json"] = []


def _is_of_corpus(part: str) -> bool:
    return part.endswith(".npy") or part.partition(".")[0] in _CORPUS_PARTS


def _is_ordered(old: _OldManifest, recipe: Mapping[str, Any] | None) -> bool:
    """Whether the rows of a log without times are oldest first, as far as its training shows."""
    settings = old.info["settings"]
    arguments = settings.get("eval_args")
    if isinstance(arguments, dict) and arguments.get("order") in ("TO", "FO"):
        return True
    if (recipe and recipe.get("in_order")) or settings.get("split_by") == "basket":
        return True
    # Of the sequence models, VQRank alone also trains on a log that has no order.
    return old.info["kind"] in ("codes", "vectors") and old.info["model"] != "VQRank"


def _current_settings(info: Mapping[str, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in info["settings"].items() if key not in RETIRED_SETTINGS}
    if PurePath(str(settings.get("data_path")).replace("\\", "/")).name == ".prepared":
        # `fit` named a scratch folder there.
        del settings["data_path"]
    return settings
