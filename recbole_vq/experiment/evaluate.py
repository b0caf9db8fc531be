"""Scoring a model folder on a data set, under the protocol of a run."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from recbole_vq.config import Config
from recbole_vq.data.item_text import item_texts
from recbole_vq.data.preparation import create_dataset
from recbole_vq.data.ranking_loader import RankingLoader, require_test_rows
from recbole_vq.data.split import Stage
from recbole_vq.errors import DataError, SettingsError
from recbole_vq.evaluation.collector import TieAwareCollector
from recbole_vq.evaluation.metrics import TieAwareEvaluator
from recbole_vq.experiment.result import describe_protocol
from recbole_vq.search.index import Shifts
from recbole_vq.serving.catalogue import Names, retired, some
from recbole_vq.serving.changes import encode, new_item_count
from recbole_vq.serving.recommender import State
from recbole_vq.settings import merge, parse_value, read_settings
from recbole_vq.store.folder import ModelFolder, read_folder

logger = logging.getLogger(__name__)

# What a run did with its files and devices says nothing about how to score its model.
_OF_THE_RUN = {"model", "output", "checkpoint_dir", "pretrained", "gpu_id", "use_gpu"}
_OF_THE_MODEL = ("model", "pretrained", "MAX_ITEM_LIST_LENGTH", "text_encoder", "hidden_size", "code_length")


def evaluate(
    folder: str | Path,
    *,
    dataset: str | None = None,
    config_files: str | Path | Sequence[str | Path] = (),
    **settings: Any,
) -> dict[str, Any]:
    """Score a model folder on `dataset`. The data set and every setting default to those of the folder's own run.

    Returns the `model`, `dataset`, `protocol`, `valid` and `test` of a result.json.
    """
    content = read_folder(Path(folder))
    files = [config_files] if isinstance(config_files, str | Path) else config_files
    config = _config(content, dataset, [*map(read_settings, files), settings])
    data = create_dataset(config)
    valid, test = (RankingLoader(config, data.part(stage), stage) for stage in (Stage.VALID, Stage.TEST))
    require_test_rows(test)
    _warn_of_leaks(content, data)
    state, known = _for_items_of(data, content)
    return {
        "model": config["model"],
        "dataset": data.describe(),
        "protocol": describe_protocol(test),
        "valid": _metrics(valid, state, known) if len(valid.users) else {},
        "test": _metrics(test, state, known),
    }


def _config(content: ModelFolder, dataset: str | None, layers: list[Mapping[str, Any]]) -> Config:
    model, stored = content.info["model"], content.info["settings"]
    given = merge(
        *({key: parse_value(key, value, stored.get(key)) for key, value in layer.items()} for layer in layers)
    )
    if fixed := [key for key in _OF_THE_MODEL if given.get(key, stored.get(key)) != stored.get(key)]:
        raise SettingsError(f"{fixed[0]} is fixed by the model folder. Leave the setting out.")
    if not (dataset or "dataset" in given) and "domains" in content.info["dataset"]:
        raise SettingsError("This model was pre-trained on several data sets. Name one to score it on with --dataset.")
    # A later release may have dropped a setting that the folder still names.
    current = {*Config(model, stored["dataset"]).final_config_dict} - _OF_THE_RUN
    return Config(model, dataset, [], merge({key: stored[key] for key in stored.keys() & current}, given))


def _warn_of_leaks(content: ModelFolder, data: Any) -> None:
    counts = data.split.item_counts()[1:]
    trained_on = content.parts["items.safetensors"]["training_counts"][: len(counts)]
    if content.info["settings"]["refit"] or (_is_own(data, content) and (trained_on > counts).any()):
        logger.warning(
            "This model was refitted or trained on another split, so its metrics are too high wherever it has seen "
            "the test interactions. Its run's result.json has held-out ones."
        )


def _is_own(data: Any, content: ModelFolder) -> bool:
    return data.describe()["fingerprint"] == content.info["dataset"]["fingerprint"]


def _for_items_of(data: Any, content: ModelFolder) -> tuple[State, np.ndarray]:
    """The model with the data set's items as its catalogue, and [items] of bool: those that it has a code for."""
    ids, texts = data.tokens(data.iid_field), item_texts(data, required=False)
    numbers = Names("item", content.parts["item_ids.json"]).numbers(ids)
    if not _is_own(data, content):
        # Two data sets often both number their items from 0, so an id with another text is another item.
        stored = content.parts["item_texts.json"]
        pairs = ((text.split(), stored[number].split()) for text, number in zip(texts, numbers, strict=True))
        numbers[[bool(ours and theirs) and ours != theirs for ours, theirs in pairs]] = -1
    known, new = numbers >= 0, np.flatnonzero(numbers < 0)
    arrays = dict(content.parts["items.safetensors"], retired=retired(content))
    # An unknown item borrows some real code, since zeros would skew the shares of bits that folding in compares with.
    rows = np.where(known, numbers, np.arange(len(ids)) % len(arrays["codes"]))
    arrays = {name: array[rows] for name, array in arrays.items()}
    arrays["popularity"][new] = arrays["retired"][new] = 0
    if len(new) and content.info["kind"] == "codes":
        logger.info(f"{len(new):,} items are new to the model or have another text, and get codes as in add-items")
        vectors = data.item_vectors()[new] if data.config["item_vectors"] else None
        if vectors is None and not (content.info["text_encoder"] and any(texts)):
            raise DataError(
                f"The model lacks the item {some([ids[at] for at in new])}, and has no way to encode it. Pass "
                f"--item_vectors, or for a model that reads text, add the text to {data.atomic_file('item')}."
            )
        arrays["codes"][new] = encode(content, [ids[at] for at in new], [texts[at] or ids[at] for at in new], vectors)
        arrays["training_counts"][new], known[new] = new_item_count(content), True
    if not known.any():
        raise DataError(f"The model knows no item of {data.dataset_name}. Score it on the catalogue it was trained on.")
    arrays["retired"] |= ~known
    if arrays["retired"].any():
        logger.warning(f"{arrays['retired'].sum():,} items are retired or unknown to the model, and count as misses.")
    parts = {"items.safetensors": arrays, "item_ids.json": ids, "item_texts.json": texts}
    return State.of(ModelFolder(content.info, content.parts | parts)), known


def _metrics(loader: RankingLoader, state: State, known: np.ndarray) -> dict[str, float]:
    collector = TieAwareCollector(loader.config)
    collector.data_collect(RankingLoader(loader.config, loader.dataset.part(Stage.TRAIN), Stage.TEST, sample=0))
    users = state.catalogue.users.numbers(loader.dataset.id2token(loader.dataset.uid_field, loader.users).tolist())
    events = loader.dataset.split.items - 1
    for start in range(0, len(users), loader.step):
        rows = slice(start, start + loader.step)
        spans = zip(loader.history_ends[rows], loader.history_lengths[rows], strict=True)
        histories = [(items := events[end - length : end])[known[items]] for end, length in spans]
        # Column 0 is RecBole's padding.
        scores = np.pad(_scores(state, histories, users[rows]), ((0, 0), (1, 0)), constant_values=-np.inf)
        if loader.candidates is not None:
            scores[~loader.candidates[rows].toarray()] = -np.inf
        scores[loader.hidden[rows].nonzero()] = -np.inf
        positives = (torch.from_numpy(part).long() for part in loader.positives[rows].nonzero())
        collector.eval_batch_collect(torch.from_numpy(scores), None, *positives)
    return TieAwareEvaluator(loader.config).evaluate(collector.get_data_struct())


def _scores(state: State, histories: list[np.ndarray], users: np.ndarray) -> np.ndarray:
    """[histories, items], as in serving: a history with no item that the model knows gets their popularity."""
    catalogue, scorer, _ = state
    scores = np.tile(catalogue.popularity, (len(histories), 1))
    if filled := [row for row, history in enumerate(histories) if len(history)]:
        values, *shifts = scorer.for_histories([histories[row] for row in filled], users[filled])
        scores[filled] = Shifts.summed(len(filled), *shifts).add_to(scorer.index.scores(values))
    scores[:, ~catalogue.offered] = -np.inf
    return scores
