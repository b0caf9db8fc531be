"""An Optuna study of one model's settings. No test interaction is ever ranked."""

import logging
import math
import random
import time
import warnings
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import distribution_to_json
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from recbole_vq.errors import DataError, RecboleVQError
from recbole_vq.jobs.pipeline.training_data import TrainingData
from recbole_vq.jobs.pipeline.trial import train_and_validate
from recbole_vq.jobs.runs.identity import run_key
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.data.preparation import create_dataset, validation_loader
from recbole_vq.studies.tuning.scratch import scratch_in
from recbole_vq.studies.tuning.spaces import Space, default_params, size, suggest, tidy, to_settings
from recbole_vq.studies.tuning.storage import counted, local_study, shared_study

logger = logging.getLogger(__name__)


class _Dropped(Exception):
    """The trial ends with no outcome, and leaves its place free."""


class _Failed(Exception):
    """The trial's settings cannot be trained."""


class _Defaults(RandomSampler):
    """Optuna's queue of trials would do this, but on SQLite two processes can take the same trial from it."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__()
        self.params = params

    def sample_independent(self, study: Any, trial: Any, param_name: str, param_distribution: Any) -> Any:
        return self.params[param_name]


class Search:
    """Each trial takes the lowest free place in the study, which sets its seed. Place 0 runs the defaults."""

    def __init__(self, config: Config, space: Space, folder: Path, storage: str | None) -> None:
        self.config, self.space, self.folder = config, space, folder
        # Optuna would print a traceback for each trial that is dropped.
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        identity = [run_key(config), {key: distribution_to_json(value) for key, value in space.items()}]
        self.study = shared_study(config, identity, storage) if storage else local_study(config, identity, folder)
        self._repeats = 0

    def finished(self) -> dict[int, FrozenTrial]:
        """The trials with an outcome, by place."""
        places = {trial.user_attrs["place"]: trial for trial in counted(self.study)}
        return dict(sorted(places.items()))

    def running(self) -> list[FrozenTrial]:
        """Other processes' trials, less those whose process has fallen silent."""
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            optuna.storages.fail_stale_trials(self.study)
        return [trial for trial in self.study.get_trials(states=[TrialState.RUNNING]) if "place" in trial.user_attrs]

    def free_place(self) -> int:
        taken = {trial.user_attrs["place"] for trial in self.running()} | {*self.finished()}
        return next(place for place in count() if place not in taken)

    def seconds_spent(self) -> float:
        return sum(trial.user_attrs.get("seconds", 0) for trial in self.study.trials)

    def is_exhausted(self) -> bool:
        return len(self._tried()) >= size(self.space)

    def run_trial(self, place: int, seconds_left: float) -> None:
        """Leaves the place free if another process wanted it too, or if the settings drawn have been tried.

        Another process also fails a trial of this one that has been silent for long, as on a laptop that slept.
        """
        self.study.sampler = self._sampler(place)
        seconds = seconds_left if place else math.inf
        failed_by_another = False

        def objective(trial: optuna.Trial) -> float:
            nonlocal failed_by_another
            try:
                return self._objective(trial, place, seconds)
            finally:
                failed = self.study.get_trials(deepcopy=False, states=[TrialState.FAIL])
                failed_by_another = any(other.number == trial.number for other in failed)

        try:
            self.study.optimize(objective, n_trials=1, catch=(_Dropped, _Failed))
        except Exception:
            # Optuna refuses every write to a finished trial, with errors of several kinds.
            if not failed_by_another:
                raise
            logger.info("Trial %d was silent for too long, and another process gave it up", place + 1)

    def _sampler(self, place: int) -> BaseSampler:
        if not place:
            return _Defaults(default_params(self.space, self.config))
        # Seeding by the place makes a resumed study draw what an unbroken one would.
        seed = (self.config["seed"] + 1000 * place + self._repeats) % 2**32
        if self._repeats:
            # Among few choices TPE returns to its favourite, which would only train the same model again.
            return RandomSampler(seed)
        return TPESampler(n_startup_trials=6, seed=seed, constant_liar=False)

    def _objective(self, trial: optuna.Trial, place: int, seconds: float) -> float:
        started = time.perf_counter()
        settings = self._draw(trial, place)
        verdict = "interrupted"
        try:
            score = self._score(trial, settings, started + seconds)
            trial.set_user_attr("outcome", "complete")
            verdict = f"{self.config['valid_metric'].lower()} {score:.4f}"
            return score
        except optuna.TrialPruned:
            trial.set_user_attr("outcome", verdict := "pruned")
            raise
        except _Dropped:
            verdict = "out of time"
            raise
        except (RecboleVQError, ValueError, RuntimeError) as error:
            # What stops the defaults would stop every trial.
            if not place:
                raise
            trial.set_user_attr("outcome", verdict := f"failed: {error}")
            raise _Failed from error
        finally:
            if verdict != "interrupted":
                trial.set_user_attr("seconds", round(time.perf_counter() - started, 3))
                logger.info("Trial %d: %s, with %s", place + 1, verdict, settings)

    def _draw(self, trial: optuna.Trial, place: int) -> dict[str, Any]:
        """Each process writes before it looks, so of two that want one place or point, at least one sees the other."""
        for key in self.space if place else default_params(self.space, self.config):
            suggest(trial, key, self.space[key])
        trial.set_user_attr("place", place)
        others = [other.user_attrs["place"] for other in self.running() if other.number != trial.number]
        if place in {*others, *self.finished()}:
            time.sleep(random.SystemRandom().uniform(0, 0.3))
            raise _Dropped
        if place and _point(trial.params) in self._tried(but=trial.number):
            self._repeats += 1
            raise _Dropped
        self._repeats = 0
        return to_settings(self.space, trial.params)

    def _tried(self, but: int | None = None) -> set[frozenset[tuple[str, Any]]]:
        trials = (trial for trial in [*self.running(), *self.finished().values()] if trial.number != but)
        return {_point(trial.params) for trial in trials if len(trial.params) == len(self.space)}

    def _score(self, trial: optuna.Trial, settings: Mapping[str, Any], deadline: float) -> float:
        def judge(epoch: int, score: float) -> None:
            trial.report(score, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
            if time.perf_counter() > deadline:
                raise _Dropped

        with scratch_in(self.folder) as scratch:
            own = {"output": str(scratch), "checkpoint_dir": str(scratch), "resume": False, "yardsticks": False}
            config = self.config.derive(None, **settings, **own)
            dataset = create_dataset(config)
            if not validation_loader(config, dataset):
                raise DataError(
                    f"The split leaves {config['dataset']} no validation data to tune on. Change eval_args."
                )
            valid = train_and_validate(config, TrainingData(dataset), on_validation=judge).valid
        return float(valid[config["valid_metric"].lower()])


def _point(params: Mapping[str, Any]) -> frozenset[tuple[str, Any]]:
    return frozenset((key, tidy(value)) for key, value in params.items())
