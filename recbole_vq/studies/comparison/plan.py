"""From a comparison file and flags to the list of runs."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from recbole_vq.errors import RecboleVQError, SettingsError
from recbole_vq.jobs.runs.identity import config_for, run_key, with_config_files
from recbole_vq.plugin.checks import check_name, refuse
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.config.keys import known_keys
from recbole_vq.plugin.config.translation import OLD_KEYS
from recbole_vq.plugin.settings_files import parse_value
from recbole_vq.studies.comparison.frames import prepare_frames
from recbole_vq.studies.comparison.options import (
    OPTIONS,
    Labelled,
    labelled,
    mapping,
    read_file,
    seed_list,
    selected,
    switch,
)

logger = logging.getLogger(__name__)

_NOT_FOR_RUNS = ("seeds", "yardsticks", "model", "dataset")
Layers = list[dict[str, Any]]


class Protocol(NamedTuple):
    """What runs may differ in on purpose. Runs that share it form one table, and must see the same data."""

    dataset: str
    train_share: float
    exclude_seen: bool


@dataclass(frozen=True)
class Entry:
    """One seed of one row of the report. Identical runs share a folder. `model` is as the user gave it."""

    protocol: Protocol
    label: str
    model: str | type
    config: Config
    folder: Path
    is_added_baseline: bool = False

    @property
    def place(self) -> str:
        """The folder, from the comparison's own."""
        return "/".join(self.folder.parts[-3 if self.is_added_baseline else -2 :])

    def __str__(self) -> str:
        return f"{self.label} on {self.protocol.dataset}, seed {self.config['seed']}"


@dataclass(frozen=True)
class ComparisonPlan:
    """`with_added_baselines` holds the labels of the data sets whose tables get them."""

    title: str
    entries: list[Entry]
    baselines: list[str]
    show_valid: bool
    jobs: int
    output: Path
    with_added_baselines: set[str]


def make_plan(file: str | Path | None, flags: Mapping[str, Any]) -> ComparisonPlan:
    written = read_file(Path(file).expanduser()) if file else {}
    overrides = {"datasets" if key == "dataset" else key: value for key, value in flags.items()}
    if "model" in overrides:
        raise SettingsError("compare takes several models: write --models=A,B,C.")
    chosen = {key: overrides.pop(key) for key in OPTIONS if key in overrides}
    options = written | chosen
    all_datasets, all_models = (labelled(key, written.get(key) or None) for key in ("datasets", "models"))
    datasets = selected("datasets", options.get("datasets"), all_datasets) or {"ml-100k": {}}
    models = selected("models", options.get("models"), all_models)
    if not models:
        raise SettingsError("Name the models, as in --models=VQRec,SASRec,BPR, or give a comparison file.")
    baselines = [*selected("baseline", options.get("baseline"), all_models)]
    for name in baselines:
        check_name(name, {*models, *all_models}, "model in this comparison called")
    jobs = parse_value("jobs", options.get("jobs", 1), 1)
    if type(jobs) is not int or jobs < 1:
        raise refuse("jobs", jobs, "a whole number, at least 1")
    show_valid = switch("show_valid", options.get("show_valid", False))
    output = Path(str(options.get("output") or Path("runs", Path(file).stem if file else "compare"))).expanduser()

    datasets, overrides = prepare_frames(datasets, overrides, output)
    first = [_layer_of(written), *with_config_files(mapping("settings", written.get("settings")))]
    last = [*with_config_files(overrides), _layer_of(chosen)]
    of_data = {name: [*first, *with_config_files(settings)] for name, settings in datasets.items()}
    measured = {name for name in datasets if switch("yardsticks", _latest("yardsticks", of_data[name] + last, True))}
    entries = [
        entry
        for name in datasets
        for entry in _table(name, datasets[name], _rows(name, models, {*datasets, *all_datasets}), first, last, output)
    ]
    if not entries:
        raise SettingsError("None of these models runs on these data sets. Check each model's `datasets`.")
    title = str(options.get("title") or f"Models compared on {', '.join(datasets)}")
    return ComparisonPlan(title, entries, baselines, show_valid, jobs, output, measured)


def make_entry(data_label: str, label: str, model: str | type, config: Config, output: Path) -> Entry:
    dataset = re.sub(r"[^\w-]", "_", config["dataset"])
    folder = output / dataset / f"{config['model']}-{config['seed']}-{run_key(config)}"
    return Entry(Protocol(data_label, config["train_share"], config["exclude_seen"]), label, model, config, folder)


def _layer_of(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: options[key] for key in ("seeds", "yardsticks") if key in options}


def _rows(data_label: str, models: Labelled, data_labels: set[str]) -> dict[str, Layers]:
    """The labels that run on this data set, each with its own settings and those that it has for the data set."""
    rows = {}
    for label, variant in models.items():
        own = dict(variant)
        only = labelled(f"datasets of {label}", own.pop("datasets", None)) or {data_label: {}}
        for name in only:
            check_name(name, data_labels, "data set in this comparison called")
        if data_label in only:
            rows[label] = [own, only[data_label]]
    return rows


def _table(
    data_label: str, data: dict[str, Any], rows: dict[str, Layers], first: Layers, last: Layers, output: Path
) -> Iterator[Entry]:
    of_data = with_config_files(data)
    dataset = str(_latest("dataset", of_data, data_label))
    own, models, bare = {}, {}, {}
    for label in rows:
        with _naming(label, data_label):
            own[label] = [layer for settings in rows[label] for layer in with_config_files(settings)]
            model = _latest("model", own[label], label)
            models[label] = model if isinstance(model, type) else str(model)
            bare[label] = config_for(models[label], dataset)
    shared = [*first, *of_data, *last]
    has_own_model = any(config.profile.takes_any_key for config in bare.values())
    # A setting for all runs may be one that only somebody's own model has.
    of_own_models = _keys(shared) - known_keys() if has_own_model else set()
    notes = []
    for label, model in models.items():
        profile = bare[label].profile
        withheld = {key for key in of_own_models if not profile.may_read(key)}
        layers = [*_without(withheld, [*first, *of_data]), *own[label], *_without(withheld, last)]
        with _naming(label, data_label):
            yield from (make_entry(data_label, label, model, each, output) for each in _configs(model, dataset, layers))
        notes += bare[label].parse(_without(_NOT_FOR_RUNS, layers))[1]
        if unread := _unread(rows[label], [bare[label]]):
            notes.append(f"{label} on {data_label}: {bare[label]['model']} has no setting {unread}")
    if rows and (unread := _unread(shared, bare.values())):
        notes.append(f"No model on {data_label} has the setting {unread}")
    for note in dict.fromkeys(notes):
        logger.warning(note)


def _keys(layers: Layers) -> set[str]:
    """The settings that `layers` give to a run."""
    given = {key for layer in layers for key in layer}
    return given - {*_NOT_FOR_RUNS, "config_files", "config_file_list", "config_dict"}


def _unread(layers: Layers, configs: Collection[Config]) -> str:
    keys = _keys(layers) - OLD_KEYS
    return ", ".join(sorted(key for key in keys if not any(config.profile.may_read(key) for config in configs)))


def _configs(model: str | type, dataset: str, layers: Layers) -> list[Config]:
    config = config_for(model, dataset, *_without(_NOT_FOR_RUNS, layers))
    # Left to itself, each family of models would follow its own convention.
    hiding = config.given.get("exclude_seen") is not False
    seeds = seed_list(_latest("seeds", layers, 1), config["seed"])
    return [config.derive(exclude_seen=hiding, seed=seed) for seed in seeds]


def _without(keys: Collection[str], layers: Layers) -> Layers:
    return [{key: value for key, value in layer.items() if key not in keys} for layer in layers]


def _latest(key: str, layers: Layers, default: Any) -> Any:
    return next((layer[key] for layer in reversed(layers) if key in layer), default)


@contextmanager
def _naming(label: str, data_label: str) -> Iterator[None]:
    try:
        yield
    except RecboleVQError as error:
        raise type(error)(f"{label} on {data_label}: {error}") from error
