"""The given settings that have no effect on a model. One file may serve several models, so none is refused."""

from collections.abc import Iterable, Mapping
from typing import Any

from recbole.utils import InputType, ModelType

from recbole_vq.checks import nearest_name
from recbole_vq.config.lookup import is_own
from recbole_vq.config.profile import profile_of
from recbole_vq.config.translation import REASONS
from recbole_vq.families.sequence.settings import PlusSettings

NEGATIVES = "train_neg_sample_args"
_OF_TRANSFORMS = {"mask_ratio", "ft_ratio", "eta", "beta"}


def ignored_keys(kind: Any, settings: Mapping[str, Any], given: Iterable[str]) -> list[str]:
    profile = profile_of(kind)
    reads = {*profile.reads}
    if settings["transform"] and "transform" in reads:
        reads |= _OF_TRANSFORMS
    if not settings["ranker"]:
        reads -= profile.ranker_keys
    if kind.type == ModelType.SEQUENTIAL:
        reads.discard("repeatable")
    if has_full_softmax(kind, settings):
        reads.discard(NEGATIVES)
    return [key for key in given if key not in reads]


def ignoring_note(kind: type, key: str, defaults: Mapping[str, Any]) -> str:
    start, profile = f"{kind.__name__} ignores the setting {key}", profile_of(kind)
    if key in profile.ranker_keys:
        return f"{start} without --ranker=True."
    if key in REASONS:
        return f"{start}: {REASONS[key]}."
    if is_own(kind) and key not in defaults:
        nearest = nearest_name(key, profile.reads, cutoff=0.75)
        return f"{start}: its code never names it." + (f" Did you mean {nearest!r}?" if nearest else "")
    return f"{start}."


def neutralise(settings: dict[str, Any], ignored: Iterable[str], defaults: Mapping[str, Any]) -> None:
    """Take out the ignored keys on which shared code would act, and so make one model into another."""
    for key in ignored:
        if key in PlusSettings.model_fields:
            del settings[key]
        elif key in ("transform", "ranker", NEGATIVES) and settings[key]:
            settings[key] = defaults[key]


def has_full_softmax(kind: Any, settings: Mapping[str, Any]) -> bool:
    """Whether it is a sequential model of RecBole's kind under the loss that takes no negatives."""
    reads_loss = kind.type == ModelType.SEQUENTIAL and "loss_type" in profile_of(kind).reads
    return reads_loss and settings.get("loss_type") == "CE"


def needs_negatives(kind: Any, settings: Mapping[str, Any]) -> bool:
    if hasattr(kind, "input_type"):
        return kind.input_type == InputType.PAIRWISE
    return settings.get("loss_type") == "BPR"
