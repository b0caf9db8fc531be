"""What a stored version hands on to the next one: its model, its settings, its encoder and perhaps its codes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from recbole_vq.codes.quantiser import Quantiser
from recbole_vq.codes.text import TextEncoder
from recbole_vq.errors import SettingsError
from recbole_vq.families.learned import encoded_rows
from recbole_vq.plugin.config import OUR_MODELS, Config, model_class
from recbole_vq.plugin.config.behaviour import CODE_SOURCES
from recbole_vq.plugin.data.corpus_dataset import Inherited
from recbole_vq.plugin.data.text_dataset import ItemCodes
from recbole_vq.settings.common import FieldSettings, FileSettings, FilterSettings
from recbole_vq.settings.declaring import Role, declarations
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.log import padded

# The corpus has been through these already.
_OF_THE_IMPORT = {"model", "dataset", "datasets", *declarations([FileSettings, FieldSettings, FilterSettings])}
_OF_THE_ENCODER = {"text_encoder", "text_pooling", "text_max_tokens"}
OF_THE_CODES = {*_OF_THE_ENCODER, *CODE_SOURCES}
"""The settings that say where the items' codes come from."""


def remembered_class(info: Mapping[str, Any]) -> type:
    reference = info["settings"].get("model", info["model"])
    if reference not in OUR_MODELS:
        raise SettingsError(
            f"This model was trained with your class {reference}, and a folder never makes code be imported. If you "
            f"trust that code, run recbole-vq fit MODEL --model={reference}."
        )
    return model_class(reference)


def remembered_settings(info: Mapping[str, Any], kind: type, overruled: Mapping[str, Any]) -> dict[str, Any]:
    """What the version's user gave, for a model of this `kind`. Another kind gets only what is no one model's.

    The rule on earlier items stays too, whoever chose it: a shop's pages are built on it.
    """
    blank = Config(kind, quiet=True)
    settings = dict(info["given"]) if "given" in info else _unlike_defaults(info["settings"], blank)
    if encoder := info["text_encoder"]:
        settings.setdefault("text_encoder", encoder["name"])
    if kind.__name__ != str(info["settings"].get("model")).replace(":", ".").rpartition(".")[2]:
        shared = (_OF_THE_ENCODER & blank.profile.reads) | {"minutes", "sample"}
        settings = {key: value for key, value in settings.items() if key in shared or blank.role_of(key) != Role.MODEL}
    settings = {key: value for key, value in settings.items() if key not in _OF_THE_IMPORT}

    rule = {"recommend_seen": info["recommend_seen"], "exclude_seen": not info["recommend_seen"]}
    settings |= rule
    if rule.keys() & overruled.keys():
        settings = {key: value for key, value in settings.items() if key not in rule}
    if (source := (settings | dict(overruled)).get("pretrained")) and source == settings.get("pretrained"):
        _require_source(Path(source))
    return settings


def inherited_from(content: ModelFolder, item_ids: list[str]) -> Inherited:
    """For a data set of these items of `content`."""
    stored = content.info["text_encoder"]
    codes = None
    if "quantiser" in content.arrays:
        numbers = {item: number for number, item in enumerate(content.items.ids)}
        rows = content.arrays["items"]["codes"][[numbers[item] for item in item_ids]]
        quantiser = content.arrays["quantiser"]
        codes = ItemCodes(Quantiser.from_tensors(quantiser), rows, quantiser.get("lexicon"))
    return Inherited(stored and TextEncoder(**stored), codes)


def has_code(content: ModelFolder) -> np.ndarray:
    """[items] of bool. Every item has one, in a model whose items are not codes."""
    if "quantiser" not in content.arrays:
        return np.ones(len(content.items), dtype=bool)
    stored = content.arrays["items"]
    return padded(encoded_rows(stored, len(stored["codes"])), len(content.items), False)


def _unlike_defaults(stored: Mapping[str, Any], blank: Config) -> dict[str, Any]:
    """Formats 1 and 2 do not say which settings were given."""
    known = stored.keys() & blank.defaults.keys() & blank.profile.reads
    differing = (key for key in sorted(known) if stored[key] != blank.defaults[key])
    return {key: stored[key] for key in differing if blank.role_of(key) != Role.RUN}


def _require_source(folder: Path) -> None:
    if not folder.exists():
        raise SettingsError(
            f"This model started from the pre-trained one in {folder}, which is not there. Name its place with "
            "--pretrained, or pass --pretrained=None to train without it."
        )
