"""What a comparison file, flags and keywords may say, in any of their spellings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_vq.errors import SettingsError
from recbole_vq.plugin.checks import refuse
from recbole_vq.plugin.settings_files import parse_value, read_settings

OPTIONS = ("title", "datasets", "models", "seeds", "baseline", "show_valid", "yardsticks", "jobs", "output")
Labelled = dict[str, dict[str, Any]]


def read_file(file: str | Path) -> dict[str, Any]:
    written = read_settings(file)
    for key in written:
        if key not in (*OPTIONS, "settings"):
            raise SettingsError(
                f"{file} has the key {key!r}. Its keys are {', '.join(OPTIONS)} and settings; "
                "a setting of the runs goes under settings."
            )
    return written


def seed_list(value: Any, first: int) -> list[int]:
    seeds = parse_value("seeds", value, [] if isinstance(value, str) and "," in value else None)
    if type(seeds) is int and seeds >= 1:
        return [*range(first, first + seeds)]
    if isinstance(seeds, list) and seeds and all(type(seed) is int for seed in seeds):
        return [*dict.fromkeys(seeds)]
    raise refuse("seeds", value, "a count, such as 3, or a list, such as [7, 8]")


def switch(key: str, value: Any) -> bool:
    parsed = parse_value(key, value, False)
    if type(parsed) is not bool:
        raise refuse(key, parsed, "True or False")
    return parsed


def selected(key: str, value: Any, written: Labelled) -> Labelled:
    """A flag that names one of the file's labels keeps that label's settings."""
    value = [value] if isinstance(value, str) and value in written else value
    return {label: settings or written.get(label, {}) for label, settings in labelled(key, value).items()}


def labelled(key: str, value: Any) -> Labelled:
    """Each label's settings. A class is labelled by its name, and a lone DataFrame as `data`."""
    if value is None:
        return {}
    if isinstance(value, pd.DataFrame):
        value = {"data": value}
    elif isinstance(value, type):
        value = [value]
    elif isinstance(value, str):
        value = [part.strip() for part in value.strip("[]").split(",") if part.strip()]
    if isinstance(value, list | tuple) and all(isinstance(name, str | int | type) for name in value):
        value = dict.fromkeys(value)
    if not isinstance(value, Mapping):
        shown = type(value).__name__ if "\n" in repr(value) else value
        raise refuse(key, shown, "a list of names, or a mapping from each label to its settings")
    found: Labelled = {}
    for name, settings in value.items():
        label = name.__name__ if isinstance(name, type) else str(name)
        if label in found:
            raise SettingsError(f"Two of the {key} are called {label}. Give a mapping, with a label for each.")
        if isinstance(settings, type | pd.DataFrame):
            settings = {"model" if isinstance(settings, type) else "dataset": settings}
        found[label] = ({"model": name} if isinstance(name, type) else {}) | mapping(f"{label} in {key}", settings)
    return found


def mapping(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise refuse(key, value, "a mapping of settings, such as {epochs: 5}")
    return {str(name): setting for name, setting in (value or {}).items()}
