"""What makes a run the run that it is: the settings that its model has, and the contents of the files it reads."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from recbole_vq.errors import SettingsError
from recbole_vq.files import finish_replacing
from recbole_vq.jobs.runs.own_code import own_code_digests
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.config.keys import keys_of_models
from recbole_vq.plugin.config.lookup import OUR_MODELS, is_own, library_class, model_class
from recbole_vq.plugin.config.profile import SHARED_GROUPS, profile_of
from recbole_vq.plugin.config.relevance import ignored_keys
from recbole_vq.plugin.models.hashing import HashingRecommender
from recbole_vq.plugin.models.packed import PackedRecommender
from recbole_vq.plugin.settings_files import SettingsSource, layers_of, merge, read_settings
from recbole_vq.settings.declaring import Role, Trait, declarations

logger = logging.getLogger(__name__)

# RecBole's models declare nothing, and these two of their keys choose item fields to load.
_FEATURE_KEYS = ("selected_features", "item_attribute")
_FOLLOWING_THE_DATA = {"load_col", "data_path", "text_encoder"}
"""Keys whose defaults depend on the data set, and which a settings.yaml holds only if they were given."""


def config_for(model: str | type, dataset: str, *layers: Mapping[str, Any]) -> Config:
    """The config from `layers`, later ones winning, without the settings that belong only to other models."""
    foreign = foreign_keys(model)
    kept = [{key: value for key, value in layer.items() if key not in foreign} for layer in layers]
    return Config(model, dataset, kept, quiet=True)


def foreign_keys(model: str | type) -> frozenset[str]:
    """Keys that some model has a default for, and that this model neither shares nor reads."""
    profile = profile_of(model_class(model))
    if profile.takes_any_key:
        # A class that cannot start from a pre-trained model refuses one.
        return frozenset({"pretrained"} - profile.reads)
    return keys_of_models() - profile.reads - {*declarations(SHARED_GROUPS)}


@cache
def data_keys() -> tuple[str, ...]:
    """The settings that can change which interactions are loaded, held out or ranked."""
    shared = [key for key, declared in declarations(SHARED_GROUPS).items() if declared.role == Role.DATA]
    return ("MODEL_TYPE", "dataset", *shared, *_FEATURE_KEYS)


def searchable(config: Config) -> set[str]:
    """The settings that `tune` may search: those of the model, which leave what validation measures alone."""
    keys = {key for key in config.profile.reads if config.role_of(key) == Role.MODEL}
    if not is_own(config.model_class):
        keys &= {*config.defaults, *config.given}
    if not config["ranker"]:
        keys -= config.profile.ranker_keys
    return keys - {"model", *_FEATURE_KEYS}


def may_change_on_resume(config: Config) -> set[str]:
    """The settings in which a resumed run may differ from its beginning."""
    of_the_run = {key for key in config.profile.declared if config.role_of(key) == Role.RUN}
    return of_the_run | config.keys_with(Trait.RESUMABLE)


def changed_since(config: Config, earlier: Mapping[str, Any]) -> list[str]:
    """The keys in which `config` differs from the `earlier` settings.yaml of its run, and may not.

    A file of an earlier release lacks the keys added since, and may hold some that the model ignores.
    """
    now = config.settings
    then = {key: config.defaults[key] for key in now.keys() & config.defaults.keys() - _FOLLOWING_THE_DATA}
    then |= earlier
    if then.get("model") == config["model"]:
        then["model"] = now["model"]
    keys = {*then, *now} - may_change_on_resume(config) - {"datasets"}
    keys -= {*ignored_keys(config.model_class, now, keys)}
    return sorted(key for key in keys if then.get(key) != now.get(key))


def scoring_config(
    model: str | type,
    stored: Mapping[str, Any],
    dataset: str | None = None,
    config_files: SettingsSource | Sequence[SettingsSource] = (),
    settings: Mapping[str, Any] | None = None,
) -> Config:
    """The config under which to score a trained model: its `stored` settings, with the data and protocol given now.

    A name in `model` comes from a model folder, which is whole without its pre-trained source and imports no code.
    """
    kind = _class_of_folder(model, stored) if isinstance(model, str) else model
    blank = Config(kind, stored["dataset"], [stored] if is_own(kind) else [], quiet=True)
    unwanted = {"model", "datasets", "pretrained"} if isinstance(model, str) else {"model"}
    # A later release may have dropped a setting that the folder still names.
    unwanted.update(ignored_keys(kind, merge(blank.defaults, stored), stored))
    kept = {key: value for key, value in stored.items() if key not in unwanted and blank.role_of(key) != Role.RUN}
    # A run that was stored without these settings was scored on events of every kind, and had no words in its codes.
    kept.setdefault("target_kinds", [])
    if "word_positions" in blank.profile.declared:
        kept.setdefault("word_positions", 0)
    given, notes = blank.parse(layers_of(config_files, settings))
    if given.pop("model", None) not in (None, model, kind.__name__, stored.get("model")):
        raise SettingsError("model is fixed by the model folder. Leave the setting out.")
    settled = [key for key in given if blank.profile.may_read(key) and blank.role_of(key) == Role.MODEL]
    for key in settled:
        if given.pop(key) != stored.get(key, blank.defaults.get(key)):
            if key in blank.keys_with(Trait.DEFINING):
                raise SettingsError(f"{key} is fixed by the model folder. Leave the setting out.")
            notes.append(f"The model is already trained, so the setting {key} is ignored.")
    config = Config(kind, dataset, [kept, given], quiet=True)
    earlier = Config(kind, stored["dataset"], [kept], quiet=True).notes if config.notes else []
    for note in [*notes, *(note for note in config.notes if note not in earlier)]:
        logger.warning(note)
    return config


def _class_of_folder(name: str, stored: Mapping[str, Any]) -> type:
    """A user's subclass of one of our base classes gives a folder its own name, and the base stands in for it."""
    if name in OUR_MODELS:
        return library_class(name)
    return PackedRecommender if "sequence_encoder" in stored else HashingRecommender


def with_config_files(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The layers that `settings` stands for: those of its `config_files`, then its own."""
    own = dict(settings)
    files = own.pop("config_files", None) or []
    return [*map(read_settings, [files] if isinstance(files, str | Path) else files), own]


def run_key(config: Config) -> str:
    """Files count by their contents, so moving a data set or a pre-trained model changes nothing."""
    left_out = config.keys_with(Trait.INPUT)
    if not config["ranker"]:
        left_out |= config.profile.ranker_keys
    settings = {
        key: value
        for key, value in config.settings.items()
        # To RecBole, a setting of None and an absent one are the same.
        if value is not None and key not in left_out and config.role_of(key) != Role.RUN
    }
    if config.is_unset("text_encoder") and config.defaults.get("text_encoder"):
        # The item text, which counts below, decides whether this default holds.
        settings.pop("text_encoder", None)
        settings["default_text_encoder"] = config.defaults["text_encoder"]
    contents = [_digest(path, path.stat().st_mtime_ns) for path in _inputs(config) if path.is_file()]
    contents += own_code_digests(config.model_class)
    return hashlib.sha256(json.dumps([settings, contents], sort_keys=True, default=str).encode()).hexdigest()[:10]


def _inputs(config: Config) -> Iterator[Path]:
    folder, name, columns = Path(config["data_path"]), config["dataset"], config["load_col"]
    finish_replacing(folder)
    suffixes = [f"{part}.inter" for part in config["benchmark_filename"] or ()] or ["inter"]
    suffixes.append("recipe.json")
    filtered = config["val_interval"] or config["threshold"]
    features = config["text_encoder"] or config["selected_features"] or config["item_attribute"]
    if columns is None or filtered or columns.get("user"):
        suffixes.append("user")
    if columns is None or filtered or columns.get("item") or features:
        suffixes.append("item")
    yield from (folder / f"{name}.{suffix}" for suffix in [*suffixes, *(config["additional_feat_suffix"] or ())])
    for key in ("item_vectors", "item_index", "item_codes", "pre_model_path"):
        if config[key]:
            file = config[key].replace("{dataset}", name)
            yield folder / file if (folder / file).is_file() else Path(file)
    if config["pretrained"]:
        # The manifest holds a digest of every part.
        yield Path(config["pretrained"], "manifest.json")
    if config["text_encoder"]:
        yield from sorted(Path(config["text_encoder"]).glob("*"))


@cache
def _digest(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
