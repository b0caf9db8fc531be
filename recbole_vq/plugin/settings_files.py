"""Reading and merging settings. A value is YAML or plain text, and is never run as Python."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Any

import yaml

from recbole_vq.errors import SettingsError
from recbole_vq.families.sequence.settings import CodeSettings, PretrainedSettings, VectorFileSettings
from recbole_vq.settings.common import EVERY_MODEL
from recbole_vq.settings.declaring import Declaration, Role, Trait, declarations, refuse
from recbole_vq.settings.props import props_folder

SettingsSource = str | Path | Mapping[str, Any]
"""A YAML file of settings, or the settings themselves."""

_NAME = Declaration(Role.DATA, frozenset(), frozenset([str]))
_PLACE = Declaration(Role.MODEL, frozenset([Trait.PATH]), frozenset([str, NoneType]))
_DECLARED = declarations([*EVERY_MODEL, VectorFileSettings, CodeSettings, PretrainedSettings])
_DECLARED |= {"model": _NAME, "dataset": _NAME}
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


def read_settings(path: str | Path) -> dict[str, Any]:
    """Read a YAML file. A name such as `paper/VQRec.yaml` is also looked for in `props/`."""
    places = (Path(os.path.expanduser(path)), props_folder() / path)
    found = next((place for place in places if os.path.exists(place) and not place.is_dir()), None)
    if found is None:
        raise SettingsError(f"The settings file {path} does not exist. Check its path.")
    try:
        with found.open("rb") as file:
            settings = yaml.load(file, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise SettingsError(f"{path} is not plain YAML: {error}") from error
    if not isinstance(settings, dict | None):
        raise SettingsError(f"{path} must hold lines of the form `key: value`.")
    return {str(key): value for key, value in (settings or {}).items()}


def layers_of(
    sources: SettingsSource | Sequence[SettingsSource] | None, settings: Mapping[str, Any] | None
) -> list[dict[str, Any]]:
    """The files' settings and then `settings`, among which RecBole's `config_file_list` and `config_dict` may be."""
    own = {str(key): value for key, value in (settings or {}).items()}
    files, inner = own.pop("config_file_list", None), own.pop("config_dict", None)
    if not isinstance(inner, Mapping | None):
        raise refuse("config_dict", inner, "a mapping of settings")
    listed = [source for part in (sources, files) for source in _listed(part)]
    layers = [dict(source) if isinstance(source, Mapping) else read_settings(source) for source in listed]
    return [*layers, dict(inner or {}), own]


def _listed(sources: Any) -> list[SettingsSource]:
    listed = [*sources] if isinstance(sources, list | tuple) else [sources] if sources else []
    if not all(isinstance(source, str | os.PathLike | Mapping) for source in listed):
        raise refuse("config_files", sources, "a list of YAML files")
    return listed


def parse_value(key: str, value: Any, default: Any, declared: Declaration | None = None) -> Any:
    """Turn what was typed for `key` into its value. Where nothing declares the key, `default` shows its kind."""
    declared = declared or _DECLARED.get(key) or (_PLACE if key.endswith("_path") else None)
    kinds = declared.kinds if declared else frozenset([type(default), NoneType])
    takes_text = kinds - {NoneType} == {str}
    value = _without_numpy(value)
    if type(value) in (int, float):
        return str(value) if takes_text else [value] if list in kinds else value
    if not isinstance(value, str):
        return value
    is_path = declared is not None and Trait.PATH in declared.traits
    names_folder = key == "output" or (value == "~" and is_path and NoneType not in kinds)
    if value in ("None", "~", "null") and key != "dataset" and not names_folder:
        return None
    if is_path:
        return os.path.expanduser(value) if "\0" not in value else value
    if takes_text:
        return value.replace("\\t", "\t") if key.endswith("_separator") else value
    try:
        return yaml.load(f"[{value}]" if list in kinds and not value.lstrip().startswith("[") else value, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise SettingsError(
            f'{key}={value} is not valid YAML. Write lists as [a, b], mappings as {{a: 1}} and intervals as "[3,inf)".'
        ) from error


def _without_numpy(value: Any) -> Any:
    """Python's own types for NumPy's, and for tuples and paths."""
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | range):
        return [*map(_without_numpy, value)]
    if isinstance(value, Mapping):
        return {_without_numpy(key): _without_numpy(part) for key, part in value.items()}
    return value


def is_plain(value: Any) -> bool:
    """Whether a YAML file can hold it."""
    try:
        yaml.safe_dump(value)
    except yaml.YAMLError:
        return False
    return True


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
