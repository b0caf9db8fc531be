"""An Optuna study of one model's settings. No test interaction is ever ranked."""

import logging
import math
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import distribution_to_json
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from recbole_vq.config import Config
from recbole_vq.data.preparation import create_dataset, training_loader, validation_loader
from recbole_vq.errors import DataError, RecboleVQError, SettingsError
from recbole_vq.experiment.fitting import fit_model
from recbole_vq.experiment.identity import run_key
from recbole_vq.settings import merge
from recbole_vq.tuning.spaces import default_params, read_space, size, tidy, to_settings

logger = logging.getLogger(__name__)


class _OutOfTime(Exception):
    pass


class Search:
    """The study in `folder`, which the caller has locked. Its first trial runs the defaults."""

    def __init__(self, config: Config, space_file: str | Path | None, folder: Path) -> None:
        self.config, self.folder, self.space = config, folder, read_space(config, space_file)
        journal = folder / "study.log"
        # A kill can leave Optuna's own lock behind.
        for stale in (folder / "study.log.lock", *([journal] if config["overwrite"] else [])):
            stale.unlink(missing_ok=True)
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.study = optuna.create_study(
            storage=JournalStorage(JournalFileBackend(str(journal), JournalFileOpenLock(str(journal)))),
            study_name="tune",
            direction="maximize" if config["valid_metric_bigger"] else "minimize",
            # A model that is slow to start has a long patience, so none is judged sooner than that.
            pruner=optuna.pruners.MedianPruner(3, n_warmup_steps=config["stopping_step"] * config["eval_step"]),
            load_if_exists=True,
        )
        identity = [run_key(config), {key: distribution_to_json(value) for key, value in self.space.items()}]
        if self.counted() and self.study.user_attrs["identity"] != identity:
            raise SettingsError(
                f"The study in {folder} has other settings, data or search space. "
                "Pass --overwrite=True to replace it, or another --output."
            )
        self.study.set_user_attr("identity", identity)
        for trial in self.study.get_trials(states=[TrialState.RUNNING]):
            self.study.tell(trial.number, state=TrialState.FAIL)

    def counted(self) -> list[FrozenTrial]:
        """The trials that ran to an outcome, unlike one that was interrupted."""
        return [trial for trial in self.study.trials if trial.state.is_finished() and "outcome" in trial.user_attrs]

    def seconds_spent(self) -> float:
        return sum(trial.user_attrs.get("seconds", 0) for trial in self.study.trials)

    def is_exhausted(self) -> bool:
        return len(self._tried()) >= size(self.space)

    def run_trial(self, seconds_left: float) -> None:
        number, started = len(self.counted()), time.perf_counter()
        trial = self._ask(number)
        settings = to_settings(self.space, trial.params)
        deadline = started + seconds_left if number else math.inf
        score, state = None, TrialState.FAIL
        try:
            score, state, outcome = self._score(trial, settings, deadline), TrialState.COMPLETE, "complete"
        except optuna.TrialPruned:
            state, outcome = TrialState.PRUNED, "pruned"
        except _OutOfTime:
            outcome = None
        except (RecboleVQError, ValueError, RuntimeError) as error:
            # What stops the defaults would stop every trial.
            if not number:
                raise
            outcome = f"failed: {error}"
        finally:
            shutil.rmtree(self.folder / "checkpoints", ignore_errors=True)
        trial.set_user_attr("seconds", round(time.perf_counter() - started, 3))
        if outcome:
            trial.set_user_attr("outcome", outcome)
        self.study.tell(trial, score, state)
        verdict = (
            f"{self.config['valid_metric'].lower()} {score:.4f}" if score is not None else outcome or "out of time"
        )
        logger.info("Trial %d: %s, with %s", number + 1, verdict, settings)

    def _ask(self, number: int) -> optuna.Trial:
        if not number:
            params = default_params(self.space, self.config)
            self.study.enqueue_trial(params)
            return self.study.ask({key: self.space[key] for key in params})
        # Seeding by the trial makes a resumed study draw what an unbroken one would.
        seed, tried = self.config["seed"] + 1000 * number, self._tried()
        self.study.sampler = optuna.samplers.TPESampler(n_startup_trials=6, seed=seed % 2**32, constant_liar=False)
        trial = self.study.ask(self.space)
        # Among few choices TPE returns to its favourite, which would only train the same model again.
        self.study.sampler = optuna.samplers.RandomSampler(seed % 2**32)
        while _point(trial.params) in tried:
            self.study.tell(trial, state=TrialState.FAIL)
            trial = self.study.ask(self.space)
        return trial

    def _tried(self) -> set[frozenset[tuple[str, Any]]]:
        return {_point(trial.params) for trial in self.counted() if len(trial.params) == len(self.space)}

    def _score(self, trial: optuna.Trial, settings: Mapping[str, Any], deadline: float) -> float:
        places = {"output": str(self.folder), "checkpoint_dir": str(self.folder / "checkpoints"), "resume": False}
        layers = merge(self.config.given, settings, places)
        config = Config(self.config.model_class, self.config["dataset"], config_dict=layers)
        dataset = create_dataset(config)
        valid_data = validation_loader(config, dataset)
        if not valid_data:
            raise DataError(f"The split leaves {config['dataset']} no validation data to tune on. Change eval_args.")

        def judge(epoch: int, score: float) -> None:
            trial.report(score, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
            if time.perf_counter() > deadline:
                raise _OutOfTime

        trainer = fit_model(config, training_loader(config, dataset), valid_data, on_validation=judge)
        return float(trainer.best_valid_score)


def _point(params: Mapping[str, Any]) -> frozenset[tuple[str, Any]]:
    return frozenset((key, tidy(value)) for key, value in params.items())
