"""Reading and merging settings. A value is YAML or plain text, and is never run as Python."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from recbole_vq.errors import SettingsError

# Keys that take text although their default is None.
_TEXT_KEYS = {
    "model", "dataset", "output", "pretrained", "item_vectors", "item_index", "valid_metric", "encoding",
    "user_inter_num_interval", "item_inter_num_interval", "dataset_save_path", "dataloaders_save_path",
}  # fmt: skip
_LIST_KEYS = {"text_fields", "benchmark_filename", "alias_of_item_id", "alias_of_user_id", "normalize_field"}
# Mappings whose keys are alternatives, so that a new one replaces the old.
_WHOLE_KEYS = {"split", "threshold"}


class _Loader(yaml.SafeLoader):
    """Reads 1e-3 as a number, which YAML 1.1 does not, and refuses a repeated key, where PyYAML keeps the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice; keep one", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def props_folder() -> Path:
    """`props/` lies inside the package when installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / "props" if (package / "props").is_dir() else package.parent / "props"


def read_settings(path: str | Path) -> dict[str, Any]:
    """Read a YAML file. A name such as `paper/VQRec.yaml` is also looked for in `props/`."""
    found = next((place for place in (Path(path), props_folder() / path) if place.is_file()), None)
    if found is None:
        raise SettingsError(f"The settings file {path} does not exist. Check its path.")
    try:
        with found.open("rb") as file:
            settings = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise SettingsError(f"{path} is not plain YAML: {error}") from error
    if not isinstance(settings, dict | None):
        raise SettingsError(f"{path} must hold lines of the form `key: value`.")
    return {str(key): value for key, value in (settings or {}).items()}


def parse_value(key: str, value: Any, default: Any) -> Any:
    """Turn what was typed for `key` into its value. `default` shows what kind of value the key takes."""
    takes_text = key in _TEXT_KEYS or (isinstance(default, str) and key != "enable_amp")
    takes_list = key in _LIST_KEYS or isinstance(default, list)
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, Path) or (takes_text and type(value) in (int, float)):
        return str(value)
    if not isinstance(value, str):
        return [value] if takes_list and type(value) in (int, float) else value
    if value in ("None", "~", "null") and key not in ("dataset", "output"):
        return None
    if takes_text:
        return value.replace("\\t", "\t") if key.endswith("_separator") else value
    try:
        return yaml.load(f"[{value}]" if takes_list and not value.lstrip().startswith("[") else value, _Loader)
    except yaml.YAMLError as error:
        raise SettingsError(
            f'{key}={value} is not valid YAML. Write lists as [a, b], mappings as {{a: 1}} and intervals as "[3,inf)".'
        ) from error


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, and mappings within them merge key by key."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                under = merged.get(key)
                value = merge(under if isinstance(under, Mapping) and key not in _WHOLE_KEYS else {}, value)
            merged[key] = value
    return merged
