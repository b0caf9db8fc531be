"""Scoring a model folder on a data set, under the protocol of a run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recbole_vq.errors import SettingsError
from recbole_vq.jobs.catalogue_matching import is_own, matched_inputs
from recbole_vq.jobs.pipeline.result import describe_protocol
from recbole_vq.jobs.runs import saved_run
from recbole_vq.jobs.runs.identity import scoring_config
from recbole_vq.plugin.data.corpus_dataset import CORPUS_NAME
from recbole_vq.plugin.data.held_out import HeldOutLists
from recbole_vq.plugin.data.preparation import create_dataset
from recbole_vq.plugin.data.ranking_loader import require_test_rows
from recbole_vq.plugin.data.replay import held_out_lists
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.evaluation.breakdown import by_kind_of_target
from recbole_vq.plugin.evaluation.passes import go_through
from recbole_vq.plugin.evaluation.scoring import Ranked, Scoreboard
from recbole_vq.ranker.stage import with_ranker
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.folder import read_folder

logger = logging.getLogger(__name__)


def evaluate(
    folder: str | Path,
    *,
    dataset: str | None = None,
    config_files: str | Path | Sequence[str | Path] = (),
    **settings: Any,
) -> dict[str, Any]:
    """Score a model folder as it is served, ranker included.

    Args:
        folder: A run's `model/` folder, or the folder of a finished run that has none, such as one of RecBole's models.
        dataset: The data set to score on; by default its run's, or after `fit` the folder's own events.
            Counts come from its training rows alone.
        config_files: YAML files of settings, the later over the earlier.
        **settings: Settings of the data and the protocol, which default to those of the folder's own run. A single
            time in `time_cutoffs` tests on all that follows it, with no validation.

    Returns:
        The `model`, `dataset`, `protocol`, `valid` and `test` of a result.json, and its test by kind of target.
    """
    folder = Path(folder).expanduser()
    if saved_run.is_bare_run(folder):
        return saved_run.evaluate_run(folder, dataset=dataset, config_files=config_files, **settings)
    content = read_folder(folder)
    stored = content.info["settings"]
    if stored["dataset"] == CORPUS_NAME and "data_path" not in stored and dataset in (None, CORPUS_NAME):
        # It was trained on its own corpus, wherever the folder lay then.
        stored = stored | {"data_path": str(folder)}
    config = scoring_config(content.info["model"], stored, dataset, config_files, settings)
    if "domains" in content.info["dataset"] and not dataset and config["dataset"] == stored["dataset"]:
        raise SettingsError("This model was pre-trained on several data sets. Name one to score it on with --dataset.")
    if len(config["time_cutoffs"]) == 1:
        config["time_cutoffs"] = 2 * config["time_cutoffs"]
    data = create_dataset(config)
    valid, test = (held_out_lists(config, data.part(stage), stage) for stage in (Stage.VALID, Stage.TEST))
    require_test_rows(test)
    _warn_of_leaks(content, data)
    inputs, numbering, offered = matched_inputs(content, data)

    def ranked(lists: HeldOutLists) -> Ranked:
        board = Scoreboard(lists, with_ranker)
        go_through(lists, inputs, [board], "Ranking", offered=offered, numbering=numbering)
        return board.result()

    metrics, ranks = ranked(test)
    return {
        "model": content.info["model"],
        "dataset": data.describe(),
        "protocol": describe_protocol(test),
        "valid": ranked(valid).metrics if len(valid.users) else {},
        "test": metrics,
        **by_kind_of_target(config, test, ranks),
    }


def _warn_of_leaks(content: ModelFolder, data: Any) -> None:
    settings, own = content.info["settings"], is_own(content, data)
    counts = data.split.item_counts()[1:]
    trained_on = content.arrays["items"]["training_counts"][: len(counts)]
    # An item with no training interaction may have been credited with some.
    if settings["refit"] or (own and (trained_on > counts)[counts > 0].any()):
        logger.warning(
            "This model was refitted or trained on another split, so its metrics are too high wherever it has seen "
            "the test interactions. Its run's result.json has held-out ones."
        )
    elif own and "ranker" in content.arrays:
        logger.info("The ranker was fitted on the validation targets, so only the test metrics are held out.")
