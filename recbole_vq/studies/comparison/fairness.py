"""Checking, before any training, that the models of one table would see the same data."""

import json
from collections.abc import Sequence

from recbole_vq.errors import RecboleVQError, SettingsError
from recbole_vq.jobs.runs.identity import data_keys
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.data.item_text import item_texts
from recbole_vq.plugin.data.preparation import create_dataset, needs_text
from recbole_vq.plugin.data.ranking_loader import require_test_rows
from recbole_vq.plugin.data.replay import cannot_be_replayed, held_out_lists
from recbole_vq.plugin.data.split import Stage
from recbole_vq.studies.comparison.plan import Entry, Protocol
from recbole_vq.studies.remarks import each_remark_once


def check_fairness(entries: Sequence[Entry]) -> None:
    """Load each table's data as each of its models will."""
    firsts: dict[tuple[Protocol, str], Entry] = {}
    for entry in entries:
        firsts.setdefault((entry.protocol, entry.label), entry)
    references: dict[Protocol, tuple[Entry, str]] = {}
    fingerprints: dict[str, str] = {}
    with each_remark_once():
        for entry in firsts.values():
            # A random split follows the seed, so every model is checked with the same one.
            seed = references.get(entry.protocol, (entry,))[0].config["seed"]
            config = entry.config.derive(seed=seed)
            view = json.dumps([needs_text(config), *(config[key] for key in data_keys())], default=str)
            if view not in fingerprints:
                fingerprints[view] = _fingerprint(entry, config)
            other, expected = references.setdefault(entry.protocol, (entry, fingerprints[view]))
            if fingerprints[view] != expected:
                raise unfair(other, entry)


def unfair(one: Entry, other: Entry) -> SettingsError:
    keys = [key for key in data_keys() if key not in ("MODEL_TYPE", "seed") and one.config[key] != other.config[key]]
    problem = f"{one.label} and {other.label} do not see the same training and test data of {one.protocol.dataset}"
    if not keys:
        return SettingsError(f"{problem}. If its files changed while they ran, run again with --overwrite=True.")
    return SettingsError(
        f"{problem}: they differ in {', '.join(keys)}. Set such keys for the data set instead of for one model; "
        "to compare two protocols, list the data set under two labels."
    )


def _fingerprint(entry: Entry, config: Config) -> str:
    try:
        dataset = create_dataset(config)
        if dataset.needs_serving and not hasattr(config.model_class, "family"):
            raise cannot_be_replayed(config)
        if needs_text(config):
            item_texts(dataset, required=True)
        loader = held_out_lists(config, dataset.part(Stage.TEST), Stage.TEST)
        require_test_rows(loader)
    except RecboleVQError as error:
        raise type(error)(f"{entry.label} cannot run on {entry.protocol.dataset}: {error}") from error
    return loader.fingerprint()
