"""A run on a log that is too large to train on whole.

The model trains on a sample of the users. Counts, SparseEASE and the ranker read the whole log, but for the events that
are held out from a second sample, so the ranker is fitted and tested against the counts that it will be served with.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from recbole_vq.config import Config
from recbole_vq.data.item_text import items_of
from recbole_vq.data.preparation import training_loader, validation_loader
from recbole_vq.data.ranking_loader import RankingLoader, require_test_rows
from recbole_vq.data.sampled_dataset import SampledDataset
from recbole_vq.data.split import Stage
from recbole_vq.data.whole_log import WholeLog
from recbole_vq.errors import SettingsError
from recbole_vq.evaluation.scoring import rank_with
from recbole_vq.experiment.export import folder_content
from recbole_vq.experiment.fitting import changed, fit_model
from recbole_vq.experiment.inputs import input_digest
from recbole_vq.experiment.pace import Pace, seconds_per_user, with_lists_of
from recbole_vq.experiment.result import describe_protocol, describe_training
from recbole_vq.experiment.run_folder import run_folder
from recbole_vq.experiment.second_stage import fit_second_stage
from recbole_vq.experiment.yardsticks import best_yardstick, rule_settings
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.materials import Arrays, Materials
from recbole_vq.families.registry import build_scorer, family_of
from recbole_vq.search.ranks import tie_order
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.log import EventLog
from recbole_vq.training.processes import process_count

logger = logging.getLogger(__name__)

_OF_RECBOLE_TABLES = (
    "val_interval",
    "rm_dup_inter",
    "user_inter_num_interval",
    "item_inter_num_interval",
    "train_share",
)
_STOPPING_USERS = 5_000
_EASE_WEIGHTS, _FEWEST_NEIGHBOURS = 2**23, 8
"""In a large log each weight takes thousands of steps."""


def can_sample(config: Config) -> bool:
    """Only counts can list an item that the model was not trained on."""
    return bool(config["ranker"]) or config.model_class.family == "counts"


def run_large(
    config: Config,
    whole: WholeLog,
    pace: Pace,
    facts: dict[str, Any],
    finish: Callable[[ModelFolder], ModelFolder] | None,
) -> dict[str, Any]:
    """Write the run's folder, and return its result, which `facts` join."""
    if given := [key for key in _OF_RECBOLE_TABLES if key in config.given]:
        raise SettingsError(
            f"{given[0]} works on RecBole's tables, which would hold only a sample of these {len(whole.events):,} "
            "events. Use --at_least, --duplicates or --k_core instead, or raise --sample above their number."
        )
    with run_folder(config) as folder:
        described = {"name": config["dataset"], **whole.describe()}
        judged, known = _held_out(config, whole)
        with pace.stage("count", f"Counting {len(whole.events):,} events"):
            log = judged.counted = EventLog(whole.events.take(known), len(whole.user_ids), len(whole.item_ids))
            ease = _ease(config, log)

        with pace.stage("train", f"Training on {whole.trained_users:,} users"):
            dataset = _training_sample(config, whole, known)
            folder.check_same_data(f"{described['fingerprint']}", input_digest(dataset))
            timed = changed(
                config, minutes=pace.training_minutes(), valid_users=config["valid_users"] or _STOPPING_USERS
            )
            batches = training_loader(timed, dataset)
            trainer = fit_model(timed, batches, validation_loader(timed, dataset))
            if not (content := folder_content(timed, trainer.model, batches.dataset)):
                raise SettingsError(f"{config['model']} gets no model folder, so fit cannot use it.")

        items, info = items_of(judged), content.info
        order, arrays = tie_order(len(items), config["seed"]), {**content.arrays, **ease}
        materials = Materials(info["kind"], info["model"], info["settings"], arrays, items, order, log)
        with pace.stage("test", "Scoring against the whole log"):
            tested, materials = _judge(config, materials, judged, pace)

        with pace.stage("write", "Writing the model"):
            rest = whole.events.take(~known)
            # As in any folder, a dislike follows the liked events of its moment.
            log.append(rest if rest.weights is None else rest.take(np.argsort(rest.weights < 0, kind="stable")))
            described["sample"] = {"users": whole.trained_users, "items": whole.trained_items}
            content = ModelFolder(
                info | {"dataset": described},
                items,
                whole.user_ids,
                log.handed_over(),
                materials.arrays,
                order,
                retired=np.zeros(len(items), dtype=bool),
            )
            facts = facts | tested | {"dataset": described, "warnings": judged.warnings, "seconds": pace.seconds}
            if size := family_of(materials.family).bytes_per_item(materials.arrays):
                facts["bytes_per_item"] = size
            result = describe_training(config, trainer, pace.started, processes=process_count(), **facts)
            folder.publish(finish(content) if finish else content, result)
    return result


def _held_out(config: Config, whole: WholeLog) -> tuple[SampledDataset, np.ndarray]:
    """The judged users' data set, and [events] of bool: those that training and counts may know."""
    events, start = whole.events, whole.start_of(whole.first_judged)
    judged = SampledDataset(config, events.take(slice(start, None)), whole.user_ids, whole.item_ids)
    require_test_rows(_loader(config, judged, Stage.TEST, 1))
    for warning in judged.warnings:
        logger.warning(warning)
    known = np.ones(len(events), dtype=bool) if events.weights is None else events.weights >= 0
    known[start + judged.held_out()] = False
    if judged.test_cutoffs:
        known &= events.times < judged.test_cutoffs[Stage.VALID]  # type: ignore[operator]
    return judged, known


def _ease(config: Config, log: EventLog) -> Arrays:
    if not (config["ranker"] or getattr(config.model_class, "rule", None) is SparseEASE):
        return {}
    logger.info("Fitting SparseEASE")
    settings = rule_settings() | config.settings
    neighbours = min(settings["ease_neighbours"], max(_FEWEST_NEIGHBOURS, _EASE_WEIGHTS // len(log.item_counts)))
    return SparseEASE.fit(log, settings | {"ease_neighbours": neighbours} | config.given)


def _training_sample(config: Config, whole: WholeLog, known: np.ndarray) -> SampledDataset:
    """It holds out events of its own to stop on. All of it precedes any cut-off in time, so it needs none."""
    rows = np.flatnonzero(known[: whole.start_of(whole.trained_users)])
    events = whole.events.take(rows[whole.events.items[rows] < whole.trained_items])
    config = changed(config, split_by="interaction") if config["split_by"] == "time" else config
    return SampledDataset(config, events, whole.user_ids[: whole.trained_users], whole.item_ids[: whole.trained_items])


def _judge(
    config: Config, materials: Materials, judged: SampledDataset, pace: Pace
) -> tuple[dict[str, Any], Materials]:
    """The scores for the result, and the materials with the ranker, if the run has one."""
    model = build_scorer(materials)
    users = pace.judged_users(lambda: seconds_per_user(config, materials, judged.part(Stage.TEST), Stage.TEST))
    logger.info(f"Up to {users:,} users each for validation and test")
    valid = _loader(config, judged, Stage.VALID, min(users, config["valid_users"] or users))
    test = _loader(config, judged, Stage.TEST, users)
    facts: dict[str, Any] = {"protocol": describe_protocol(test), "test": rank_with(test, model)[0]}
    facts["valid"] = rank_with(valid, model)[0] if len(valid.users) else {}
    if config["ranker"] and len(valid.users):
        bounded = with_lists_of(config, users)
        stage = fit_second_stage(bounded, materials, valid, facts["valid"], ease={"ease": materials.arrays["ease"]})
        facts["ranker"] = stage.facts | {"test_without": facts["test"]}
        facts |= {"valid": stage.valid, "test": stage.rank(test)[0]}
        materials = replace(materials, arrays={**materials.arrays, **stage.parts})
    if config["yardsticks"]:
        facts["yardstick"] = best_yardstick(test, facts["test"])
    return facts, materials


def _loader(config: Config, judged: SampledDataset, stage: Stage, users: int) -> RankingLoader:
    return RankingLoader(config, judged.part(stage), stage, sample=users)
