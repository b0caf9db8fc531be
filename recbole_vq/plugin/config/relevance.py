"""The given settings that have no effect on a model. One file may serve several models, so none is refused."""

from collections.abc import Iterable, Mapping
from typing import Any

from recbole.utils import InputType, ModelType

from recbole_vq.families.sequence.settings import PlusSettings
from recbole_vq.plugin.checks import nearest_name
from recbole_vq.plugin.compat.models import DERIVED_KEYS, TRANSFORM_KEYS
from recbole_vq.plugin.config.keys import known_keys
from recbole_vq.plugin.config.profile import profile_of
from recbole_vq.plugin.config.translation import REASONS

NEGATIVES = "train_neg_sample_args"
_OF_SHARED_CODE = ("transform", "ranker", NEGATIVES)
"""Keys on which the loaders and the run act for any model."""


def ignored_keys(kind: Any, settings: Mapping[str, Any], given: Iterable[str]) -> list[str]:
    profile = profile_of(kind)
    reads = {*profile.reads}
    if settings["transform"] and "transform" in reads:
        reads.update(TRANSFORM_KEYS)
    if not settings["ranker"]:
        reads -= profile.ranker_keys
    if kind.type == ModelType.SEQUENTIAL:
        reads.discard("repeatable")
    if has_full_softmax(kind, settings):
        reads.discard(NEGATIVES)
    unread = [key for key in given if key not in reads]
    if not profile.takes_any_key:
        return unread
    not_for_the_class = {*_OF_SHARED_CODE, *DERIVED_KEYS, *profile.ranker_keys, "repeatable"}
    return [key for key in unread if key in not_for_the_class]


def ignoring_note(kind: type, key: str) -> str:
    start = f"{kind.__name__} ignores the setting {key}"
    if key in profile_of(kind).ranker_keys:
        return f"{start} without --ranker=True."
    if key in REASONS:
        return f"{start}: {REASONS[key]}."
    return f"{start}."


def misspelling_notes(kind: type, given: Iterable[str]) -> list[str]:
    """A user's class takes any key, so one that is nearly a declared key can only be pointed out."""
    profile = profile_of(kind)
    if not profile.takes_any_key:
        return []
    notes = []
    for key in given:
        if key in profile.reads or key in known_keys():
            continue
        if nearest := nearest_name(key, profile.reads, cutoff=0.8):
            notes.append(f"{kind.__name__} does not declare the setting {key}. Did you mean {nearest!r}?")
    return notes


def neutralise(settings: dict[str, Any], ignored: Iterable[str], defaults: Mapping[str, Any]) -> None:
    """Take out the ignored keys on which shared code would act, and so make one model into another."""
    for key in ignored:
        if key in PlusSettings.model_fields:
            del settings[key]
        elif key in _OF_SHARED_CODE and settings[key]:
            settings[key] = defaults[key]


def has_full_softmax(kind: Any, settings: Mapping[str, Any]) -> bool:
    """Whether it is a sequential model of RecBole's kind under the loss that takes no negatives."""
    reads_loss = kind.type == ModelType.SEQUENTIAL and "loss_type" in profile_of(kind).reads
    return reads_loss and settings.get("loss_type") == "CE"


def needs_negatives(kind: Any, settings: Mapping[str, Any]) -> bool:
    if hasattr(kind, "input_type"):
        return kind.input_type == InputType.PAIRWISE
    return settings.get("loss_type") == "BPR"
