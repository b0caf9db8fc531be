"""What a run takes over from the pre-trained model that it starts from."""

from collections.abc import Mapping
from typing import Any

from recbole_vq.errors import SettingsError
from recbole_vq.plugin.config.lookup import OUR_MODELS, library_class
from recbole_vq.plugin.config.profile import profile_of
from recbole_vq.settings.declaring import Trait


def keys_fixed_by_pretraining(kind: type) -> list[str]:
    return [key for key, declared in profile_of(kind).declared.items() if Trait.INHERITED in declared.traits]


def inherited_settings(kind: type, source: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the model folder's info `source` fixes, and those for which it gives the default."""
    folder, stored = given["pretrained"], source["settings"] | {"recommend_seen": source["recommend_seen"]}
    if not _can_start_from(kind, source["model"]):
        raise SettingsError(
            f"{folder} holds a {source['model']} model, which {kind.__name__} cannot start from. "
            "VQRec and VQRecPlus each start from a model of their own kind."
        )
    if stored.get("item_embedding") == "ids":
        raise SettingsError(f"{folder} holds a model on item ids, which has no codes to carry over. Leave it out.")
    # The parts that a source lacks stay off.
    stored.setdefault("item_embedding", "codes")
    stored.setdefault("text_encoder", None)
    stored.setdefault("word_positions", 0)
    fixed = {key: stored.get(key, False) for key in keys_fixed_by_pretraining(kind)}
    for key, value in fixed.items():
        if given.get(key, value) not in (value, "auto"):
            raise SettingsError(
                f"{key}={given[key]} contradicts the pre-trained model in {folder}, which has {key}={value}. "
                "Leave the setting out."
            )
    carried = [key for key, declared in profile_of(kind).declared.items() if Trait.CARRIED in declared.traits]
    return fixed | {key: stored[key] for key in carried if key in stored}


def _can_start_from(kind: type, name: str) -> bool:
    """From a class that it derives from, or from one that differs from such a class only in its defaults."""
    if "pretrained" not in profile_of(kind).declared or name not in OUR_MODELS:
        return False
    source = library_class(name)
    same_design = [parent for parent in source.__mro__ if "declared_settings" in vars(parent)][:1]
    return issubclass(kind, (source, *same_design))
