"""From a comparison file and flags to the list of runs."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from recbole_vq.checks import check_name, refuse
from recbole_vq.config import Config
from recbole_vq.errors import RecboleVQError, SettingsError
from recbole_vq.experiment.identity import config_for, foreign_keys, run_key, with_config_files
from recbole_vq.settings import parse_value, read_settings

logger = logging.getLogger(__name__)

_OPTIONS = ("title", "datasets", "models", "seeds", "baseline", "show_valid", "jobs", "output")


class Protocol(NamedTuple):
    """What runs may differ in on purpose. Runs that share it form one table, and must see the same data."""

    dataset: str
    train_share: float
    exclude_seen: bool


@dataclass(frozen=True)
class Entry:
    """One seed of one row of the report. Identical runs share a folder."""

    protocol: Protocol
    label: str
    config: Config
    folder: Path
    is_yardstick: bool = False

    @property
    def place(self) -> str:
        """The folder, from the comparison's own."""
        return "/".join(self.folder.parts[-3 if self.is_yardstick else -2 :])

    def __str__(self) -> str:
        return f"{self.label} on {self.protocol.dataset}, seed {self.config['seed']}"


@dataclass(frozen=True)
class Plan:
    title: str
    entries: list[Entry]
    baselines: list[str]
    show_valid: bool
    jobs: int
    output: Path
    notes: dict[Protocol, list[str]] = field(default_factory=dict)


def make_plan(file: str | Path | None, flags: Mapping[str, Any]) -> Plan:
    written = _read(file) if file else {}
    overrides = {"datasets" if key == "dataset" else key: value for key, value in flags.items()}
    if "model" in overrides:
        raise SettingsError("compare takes several models: write --models=A,B,C.")
    chosen = {key: overrides.pop(key) for key in _OPTIONS if key in overrides}
    options = written | chosen
    if not options.get("models"):
        raise SettingsError("Name the models, as in --models=VQRec,SASRec,BPR, or give a comparison file.")
    all_datasets, all_models = (_labelled(key, written.get(key) or []) for key in ("datasets", "models"))
    datasets = _selected("datasets", options.get("datasets") or ["ml-100k"], all_datasets)
    models = _selected("models", options["models"], all_models)
    baselines = [*_selected("baseline", options.get("baseline") or [], all_models)]
    for name in baselines:
        check_name(name, {*models, *all_models}, "model in this comparison called")
    jobs = parse_value("jobs", options.get("jobs", 1), 1)
    if type(jobs) is not int or jobs < 1:
        raise refuse("jobs", jobs, "a whole number, at least 1")
    show_valid = parse_value("show_valid", options.get("show_valid", False), False)
    if type(show_valid) is not bool:
        raise refuse("show_valid", show_valid, "True or False")
    output = Path(str(options.get("output") or Path("runs", Path(file).stem if file else "compare")))

    common = [{"seeds": written.get("seeds", 1)}, *with_config_files(_mapping("settings", written.get("settings")))]
    last = [*with_config_files(overrides), {"seeds": chosen["seeds"]} if "seeds" in chosen else {}]
    entries: list[Entry] = []
    for label, variant in models.items():
        own = dict(variant)
        only = _labelled(f"datasets of {label}", own.pop("datasets", None) or [*datasets])
        for name in only:
            check_name(name, {*datasets, *all_datasets}, "data set in this comparison called")
        for name in (name for name in datasets if name in only):
            try:
                of_data = with_config_files(datasets[name])
                of_model = [*with_config_files(own), *with_config_files(only[name])]
                model, dataset = str(_latest("model", of_model, label)), str(_latest("dataset", of_data, name))
                entries += _entries(label, name, model, dataset, [*common, *of_data, *of_model, *last], output)
            except RecboleVQError as error:
                raise type(error)(f"{label} on {name}: {error}") from error
            if ignored := foreign_keys(model) & {*own, *only[name]}:
                logger.warning("%s on %s: %s has no setting %s", label, name, model, ", ".join(sorted(ignored)))
    if not entries:
        raise SettingsError("None of these models runs on these data sets. Check each model's `datasets`.")
    entries.sort(key=lambda entry: [*datasets].index(entry.protocol.dataset))
    title = str(options.get("title") or f"Models compared on {', '.join(datasets)}")
    return Plan(title, entries, baselines, show_valid, jobs, output)


def _read(file: str | Path) -> dict[str, Any]:
    written = read_settings(file)
    for key in written:
        if key not in (*_OPTIONS, "settings"):
            raise SettingsError(
                f"{file} has the key {key!r}. Its keys are {', '.join(_OPTIONS)} and settings; "
                "a setting of the runs goes under settings."
            )
    return written


def _entries(
    label: str, data_label: str, model: str, dataset: str, layers: list[dict[str, Any]], output: Path
) -> Iterator[Entry]:
    seeds = _latest("seeds", layers, 1)
    layers = [{key: layer[key] for key in layer if key not in ("seeds", "model", "dataset")} for layer in layers]
    first = config_for(model, dataset, *layers)
    # Left to itself, each family of models would follow its own convention.
    hiding = {"exclude_seen": first.settings["exclude_seen"] is not False}
    for seed in _seeds(seeds, first["seed"]):
        config = Config(model, dataset, config_dict=first.given | hiding | {"seed": seed})
        folder = output / re.sub(r"[^\w-]", "_", dataset) / f"{model}-{seed}-{run_key(config)}"
        yield Entry(Protocol(data_label, config["train_share"], config["exclude_seen"]), label, config, folder)


def _latest(key: str, layers: list[dict[str, Any]], default: Any) -> Any:
    return next((layer[key] for layer in reversed(layers) if key in layer), default)


def _seeds(value: Any, first: int) -> list[int]:
    seeds = parse_value("seeds", value, [] if isinstance(value, str) and "," in value else None)
    if type(seeds) is int and seeds >= 1:
        return [*range(first, first + seeds)]
    if isinstance(seeds, list) and seeds and all(type(seed) is int for seed in seeds):
        return [*dict.fromkeys(seeds)]
    raise refuse("seeds", value, "a count, such as 3, or a list, such as [7, 8]")


def _selected(key: str, value: Any, written: Mapping[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A flag that names one of the file's labels keeps that label's settings."""
    value = [value] if isinstance(value, str) and value in written else value
    return {label: settings or written.get(label, {}) for label, settings in _labelled(key, value).items()}


def _labelled(key: str, value: Any) -> dict[str, dict[str, Any]]:
    if isinstance(value, str):
        value = [part.strip() for part in value.strip("[]").split(",") if part.strip()]
    if isinstance(value, list | tuple) and all(isinstance(name, str | int) for name in value):
        return {str(name): {} for name in value}
    if isinstance(value, Mapping):
        return {str(label): _mapping(f"{label} in {key}", settings) for label, settings in value.items()}
    raise refuse(key, value, "a list of names, or a mapping from each label to its settings")


def _mapping(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise refuse(key, value, "a mapping of settings, such as {epochs: 5}")
    return {str(name): setting for name, setting in (value or {}).items()}
