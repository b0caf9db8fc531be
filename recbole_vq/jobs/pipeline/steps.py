"""The one way to train: corpus, split, model, ranker, test, refit, gate, publish.

`train`, `fit`, `pretrain` and `update --epochs` only say what the data is, and where a model starts.
"""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from recbole_vq.corpus.erasure import Erasures
from recbole_vq.families.registry import family_of
from recbole_vq.files import replacing
from recbole_vq.jobs.gate.outcome import finish_run, is_kept_aside
from recbole_vq.jobs.gate.verdict import Candidate, examine
from recbole_vq.jobs.pipeline.deadline import TRAINING_SHARES, Deadline
from recbole_vq.jobs.pipeline.from_scratch import is_checked, keep_the_better
from recbole_vq.jobs.pipeline.model_training import changed, fit_model
from recbole_vq.jobs.pipeline.probe import train_if_it_pays
from recbole_vq.jobs.pipeline.result import Run, describe_run
from recbole_vq.jobs.pipeline.training_data import Tested, TrainingData
from recbole_vq.jobs.pipeline.trial import Trial, train_and_validate
from recbole_vq.jobs.runs.files import PER_USER
from recbole_vq.jobs.runs.folder import refuse_to_orphan, run_folder
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.data.held_out import HeldOutLists
from recbole_vq.plugin.data.preparation import load_dataset, training_loader
from recbole_vq.plugin.evaluation.breakdown import shares_of_users
from recbole_vq.plugin.settings_files import is_plain
from recbole_vq.plugin.training.sharing import require_shareable
from recbole_vq.serving.changes.publishing import publish
from recbole_vq.settings.declaring import Role
from recbole_vq.store.content import Arrays, Version
from recbole_vq.store.folder import read_erasures

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Job:
    """What a command asks of the pipeline, besides its settings.

    Attributes:
        load: Makes the data, without what was erased from the output folder. By default it is the config's data set.
        is_own: Whether the data is the output folder's own corpus, and so no import.
        deadline: One that began before the call, if the command has been reading since.
        given: The settings that the user gave, where the config also holds some that were chosen for them.
        recorded: More entries for settings.yaml.
        facts: More entries for result.json.
        measure: Makes more such entries, from the tested model and its test rows.
        on_validation: Is told each epoch's validation score.
        probes: Whether the network is trained only if a few steps show that it adds to the ranker.
        per_user: Whether to write each test user's metrics.
        is_gated: Whether a version that is clearly worse than the one in service is kept aside, unless by `force`.
    """

    load: Callable[[Erasures], TrainingData] | None = None
    is_own: bool = False
    deadline: Deadline | None = None
    given: Mapping[str, Any] | None = None
    recorded: Mapping[str, Any] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    measure: Callable[[Trial, HeldOutLists], dict[str, Any]] | None = None
    on_validation: Callable[[int, float], None] | None = None
    probes: bool = False
    per_user: bool = True
    is_gated: bool = False
    force: bool = False


def run(config: Config, job: Job) -> Run:
    deadline = job.deadline or Deadline(config["minutes"])
    require_shareable(config)
    with run_folder(config, **job.recorded) as folder:
        erasures = read_erasures(folder.model)
        data = job.load(erasures) if job.load else TrainingData(load_dataset(config, erasures))
        facts = data.describe(config)
        logger.info(
            "{name}: {users:,} users, {items:,} items, {interactions:,} interactions".format(**facts["dataset"])
        )
        folder.check_same_data(*data.digests(facts))

        is_compared = data.is_trained_again and is_checked(config)
        is_refitted = data.is_trained_again and config["refit"]
        deadline.divide(data.shares(config) * (1 + is_compared) + TRAINING_SHARES * is_refitted)
        if job.probes:
            trial, facts["probe"] = train_if_it_pays(config, data, deadline)
        else:
            trial = train_and_validate(config, data, job.on_validation, deadline)
        if is_compared and trial.valid:
            trial, facts["pretraining"] = keep_the_better(trial, data, deadline)

        tested = data.test(trial)
        if tested.stage:
            trial = trial.with_stage(tested.stage)
        facts |= {"valid": trial.valid, **tested.facts, **job.facts}
        if job.measure and tested.rows is not None:
            facts |= job.measure(trial, tested.rows)
        if job.per_user:
            _write_per_user(folder.work / PER_USER, tested)

        if trained := data.to_publish(_refitted(trial, tested, deadline) if is_refitted else trial):
            version, corpus = trained
            version = _with_history(version, config, config.given if job.given is None else job.given, facts)
            facts["bytes_per_item"] = family_of(version.info["kind"]).bytes_per_item(version.arrays)
            if job.is_gated:
                before_refit = partial(data.to_publish, trial) if is_refitted else None
                candidate = Candidate(version, corpus, job.is_own, tested.rows, before_refit)
                facts["gate"] = examine(folder.model, candidate, force=job.force)
            facts["version"] = publish(folder.model, version, corpus, is_own=job.is_own, aside=is_kept_aside(facts))
        else:
            refuse_to_orphan(folder.model, config["model"])
        result = describe_run(config, deadline, facts, trial)
        finish_run(folder, result)
    return Run(folder.path, result)


def train_on_everything(config: Config, dataset: Any, deadline: Deadline, start: Arrays | None = None) -> Trial:
    """The refit, on a data set in which nothing is held out. It may go on from stored weights, its `start`."""
    batches = training_loader(config, dataset)
    trainer = fit_model(config, batches, None, deadline, start=start)
    return Trial(config, dataset, batches.dataset, trainer, {})


def _refitted(trial: Trial, tested: Tested, deadline: Deadline) -> Trial:
    """The model to serve: one that was trained as the tested one was, on everything. It keeps that one's ranker."""
    config, epochs = trial.config, trial.trainer.best_epoch
    logger.info("Refitting on all interactions" + f", up to epoch {epochs}" * (epochs > 0))
    whole = trial.whole.with_nothing_held_out()
    quantiser = getattr(trial.trainer.model, "quantiser", None)
    if quantiser and not quantiser.is_of_behaviour:
        # The codes come from text alone, so the held-out rows would teach the quantiser nothing.
        whole.use_quantiser_of(trial.dataset)
    again = changed(config, epochs=epochs, checkpoint_dir=str(Path(config["checkpoint_dir"], "refit")))
    refitted = train_on_everything(again, whole, deadline)
    if trial.stage is None:
        return refitted
    return refitted.with_stage(trial.stage.refitted(whole.training_log(), tested.lists))


def _with_history(version: Version, config: Config, given: Mapping[str, Any], facts: Mapping[str, Any]) -> Version:
    """With its scores, and with the settings that `fit MODEL` is to train the next one by."""
    kept = {key: value for key, value in given.items() if is_plain(value) and config.role_of(key) != Role.RUN}
    for key in kept.keys() & {"pretrained", "pretrained_ranker"}:
        if kept[key] and Path(kept[key]).exists():
            kept[key] = Path(kept[key]).absolute()
    history = json.loads(json.dumps({"given": kept, "valid": facts["valid"], "test": facts["test"]}, default=str))
    return replace(version, info=version.info | history)


def _write_per_user(path: Path, tested: Tested) -> None:
    if tested.rows is None or tested.ranks is None:
        return
    dataset = tested.rows.part
    numbers, metrics = shares_of_users(tested.rows.config, tested.rows, tested.ranks)
    columns: dict[str, Any] = metrics
    users = dataset.id2token(dataset.uid_field, numbers).astype(str)
    with replacing(path) as draft:
        np.savez_compressed(draft, user_id=users, **columns)
