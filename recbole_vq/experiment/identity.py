"""What makes a run the run that it is: the settings that its model has, and the contents of the files it reads."""

import hashlib
import inspect
import json
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from recbole_vq.checks import check_keys, recbole_folder
from recbole_vq.config import Config, model_class
from recbole_vq.settings import merge, parse_value, props_folder, read_settings

_WITHOUT_EFFECT = {"output", "resume", "overwrite", "checkpoint_dir", "show_progress", "state", "gpu_id", "use_gpu"}
_PLACES = {"data_path", "pretrained", "item_vectors", "item_index"}
_OF_THE_DATA = (
    "MODEL_TYPE", "dataset", "data_path", "seed", "encoding", "eval_args", "split_by", "time_cutoffs", "train_share",
    "exclude_seen", "selected_features", "item_attribute", "text_fields",
)  # fmt: skip


def config_for(model: str, dataset: str, *layers: Mapping[str, Any]) -> Config:
    """The config from `layers`, later ones winning, without the settings that belong only to other models."""
    defaults = Config(model, dataset).settings
    given = merge(*({key: parse_value(key, layer[key], defaults.get(key)) for key in layer} for layer in layers))
    check_keys(given)
    foreign = foreign_keys(model) - {*defaults}
    return Config(model, dataset, config_dict={key: value for key, value in given.items() if key not in foreign})


@cache
def foreign_keys(model: str) -> frozenset[str]:
    """Keys that some model has a default for, and that neither this model's defaults nor its source name."""
    files = [*props_folder().glob("*.yaml"), *(recbole_folder() / "properties" / "model").glob("*.yaml")]
    keys = {key for path in files for key in re.findall(r"(?m)^(\w+) *:", path.read_text(encoding="utf-8"))}
    for kind in model_class(model).__mro__:
        if kind.__module__.startswith("recbole."):
            # A model's file may hold its layers too, while the base classes of all families share one.
            shared = kind.__module__.endswith(".abstract_recommender")
            source = inspect.getsource(kind if shared else sys.modules[kind.__module__])
            keys -= {*re.findall(r"config\[[\"'](\w+)[\"']\]", source)}
    return frozenset(keys - {*Config(model).settings, "load_col", "data_path"})


@cache
def data_keys() -> tuple[str, ...]:
    """The settings that can change which interactions are loaded, held out or ranked."""
    loading = read_settings(recbole_folder() / "properties" / "dataset" / "sample.yaml")
    return (*_OF_THE_DATA, *(key for key in loading if key != "MAX_ITEM_LIST_LENGTH"))


def with_config_files(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The layers that `settings` stands for: those of its `config_files`, then its own."""
    own = dict(settings)
    files = own.pop("config_files", None) or []
    return [*map(read_settings, [files] if isinstance(files, str | Path) else files), own]


def run_key(config: Config) -> str:
    """Files count by their contents, so moving a data set or a pre-trained model changes nothing."""
    ignored = _WITHOUT_EFFECT | _PLACES
    # To RecBole, a setting of None and an absent one are the same.
    settings = {key: value for key, value in config.settings.items() if key not in ignored and value is not None}
    contents = [_digest(path, path.stat().st_mtime_ns) for path in _inputs(config) if path.is_file()]
    return hashlib.sha256(json.dumps([settings, contents], sort_keys=True, default=str).encode()).hexdigest()[:10]


def _inputs(config: Config) -> Iterator[Path]:
    folder, name, columns = Path(config["data_path"]), config["dataset"], config["load_col"]
    suffixes = [f"{part}.inter" for part in config["benchmark_filename"] or ()] or ["inter"]
    filtered = config["val_interval"] or config["threshold"]
    features = config["text_encoder"] or config["selected_features"] or config["item_attribute"]
    if columns is None or filtered or columns.get("user"):
        suffixes.append("user")
    if columns is None or filtered or columns.get("item") or features:
        suffixes.append("item")
    yield from (folder / f"{name}.{suffix}" for suffix in [*suffixes, *(config["additional_feat_suffix"] or ())])
    for key in ("item_vectors", "item_index", "pre_model_path"):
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
