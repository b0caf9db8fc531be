"""RecBole's trainer under our protocol, with safe checkpoints and exact resumption."""

import logging
import math
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import torch
from recbole.utils import ModelType

from recbole_vq.errors import RecboleVQError, SettingsError
from recbole_vq.plugin.compat.tensorboard import tensorboard_in
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.evaluation.collector import TieAwareCollector
from recbole_vq.plugin.evaluation.metrics import TieAwareEvaluator
from recbole_vq.plugin.training import checkpoint
from recbole_vq.plugin.training.determinism import deterministic
from recbole_vq.plugin.training.ranking import RankingTrainer
from recbole_vq.plugin.training.stopwatch import Stopwatch, TimedLoader
from recbole_vq.plugin.training.threads import sharing_cores
from recbole_vq.settings.declaring import refuse

logger = logging.getLogger(__name__)


class _OutOfTime(Exception):
    """Leaves RecBole's loop, which has no other way out between two epochs."""


class ProtocolTrainer(RankingTrainer):
    """RecBole's `fit` runs the loop and stops it early. A subclass changes a pass by overriding `_run_epoch`.

    `saved_model_file` holds the best weights so far, and `progress_file` all that is needed to go on after a kill.
    `history` has an entry per epoch, and `seconds` counts the time in `fit`, validation included.
    `out_of_time` says whether `minutes` ended the training.
    """

    best_valid_result: Any
    item_tensor: Any

    def __init__(self, config: Any, model: Any) -> None:
        folder = Path(config["checkpoint_dir"])
        with tensorboard_in(folder / "tensorboard" if self.writes else None):
            super().__init__(config, model.to(config["device"]))
        # A run's folder is its own, while a script's trainers may share one.
        name = config["model"] if config["output"] else f"{config['model']}-{uuid.uuid4().hex[:8]}"
        self.saved_model_file = str(folder / f"{name}.pth")
        self.progress_file = folder / f"{name}.progress.pth"
        self.eval_collector, self.evaluator = TieAwareCollector(config), TieAwareEvaluator(config)
        self.enable_amp = config["enable_amp"] is True
        # RecBole asks whether the machine has a GPU, and then treats any device as one.
        self.gpu_available = self.device.type == "cuda"
        self.enable_scaler = self.gpu_available and config["enable_scaler"]
        self.history: list[dict[str, Any]] = []
        self.best_epoch = 0
        self.seconds = 0.0
        self.out_of_time = False
        self._loader_state: torch.Tensor | None = None
        self._finished = False

    @property
    def writes(self) -> bool:
        """Whether this process writes files; of several, only one does."""
        return True

    def fit(
        self,
        train_data: Any,
        valid_data: Any = None,
        verbose: bool = False,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Any = None,
    ) -> tuple[float, Any]:
        self._saving, self._train_data = saved and self.writes, train_data
        self._stopwatch = Stopwatch(self.config["minutes"], self.seconds)
        self._validating = bool(valid_data) and self.eval_step > 0
        if self._loader_state is not None:
            train_data.generator.set_state(self._loader_state.cpu())
        self.eval_collector.data_collect(train_data)
        # A pruned trial leaves by an exception, and its folder is removed under the writer's thread.
        with sharing_cores(), closing(self.tensorboard), suppress(_OutOfTime):
            if not self._finished and self.start_epoch < self.epochs:
                super().fit(train_data, valid_data, verbose, saved, show_progress, callback_fn)
        if self.best_valid_result is None:
            # No epoch was validated, so the latest weights are the ones to keep.
            self._save_checkpoint(len(self.history) - 1)
            if valid_data:
                self.best_valid_result = self.evaluate(valid_data, load_best_model=False)
                self.best_valid_score = self.best_valid_result[self.valid_metric]
        if self.out_of_time:
            logger.warning(
                "Training stopped in epoch %d, at the bound of %g minutes. The weights of epoch %d are kept.",
                len(self.history),
                self.config["minutes"],
                self.best_epoch,
            )
        if not self._finished:
            self._save_progress()
        return self.best_valid_score, self.best_valid_result

    def evaluate(
        self, eval_data: Any, load_best_model: bool = True, model_file: Any = None, show_progress: bool = False
    ) -> Any:
        if eval_data and not isinstance(eval_data, RankingLoader):
            raise SettingsError("This trainer takes the loaders of recbole_vq.data_preparation, not RecBole's own.")
        if load_best_model:
            self.load_best(model_file)
        self.eval_collector.reset()
        with sharing_cores(), deterministic(self.config):
            return self._rank(eval_data, show_progress) if eval_data else None

    def load_best(self, model_file: str | Path | None = None) -> None:
        state = checkpoint.load_checkpoint(Path(model_file or self.saved_model_file), self.device)
        checkpoint.load_model_state(self.model, state)

    def resume_checkpoint(self, resume_file: str | Path) -> None:
        """Go on from a trainer's `progress_file`, or from the one beside its `saved_model_file`."""
        stem = str(resume_file).removesuffix(".pth").removesuffix(".progress")
        self.saved_model_file, self.progress_file = f"{stem}.pth", Path(f"{stem}.progress.pth")
        self._load_progress(checkpoint.load_checkpoint(self.progress_file, self.device))
        self.start_epoch = len(self.history)
        self._finished = self.cur_step > self.stopping_step
        logger.info("Resuming after epoch %d", self.start_epoch)

    def diagnostics(self) -> dict[str, Any]:
        """Facts about the trained model, for result.json."""
        return {}

    def _run_epoch(self, train_data: Any, epoch_idx: int, show_progress: bool = False) -> Any:
        """One pass over the training data. Returns its loss."""
        return super()._train_epoch(train_data, epoch_idx, show_progress=show_progress)

    def _rank(self, eval_data: RankingLoader, show_progress: bool = False) -> dict[str, float]:
        """The metrics of the model as it stands."""
        return super().evaluate(eval_data, load_best_model=False, show_progress=show_progress)

    def _progress(self) -> dict[str, Any]:
        """Tensors and plain values only. A subclass with more state extends this and `_load_progress`."""
        optimizers = {name: value for name, value in vars(self).items() if isinstance(value, torch.optim.Optimizer)}
        return {
            **checkpoint.model_state(self.model),
            "optimizers": {name: optimizer.state_dict() for name, optimizer in optimizers.items()},
            "counters": {name: getattr(self, name) for name in _COUNTERS},
            "random": checkpoint.random_state(),
            "loader": self._train_data.generator.get_state(),
        }

    def _load_progress(self, state: dict[str, Any]) -> None:
        checkpoint.load_model_state(self.model, state)
        for name, optimizer_state in state["optimizers"].items():
            getattr(self, name).load_state_dict(optimizer_state)
        self.__dict__.update(state["counters"])
        checkpoint.load_random_state(state["random"])
        self._loader_state = state["loader"]

    def _save_progress(self) -> None:
        self.seconds = self._stopwatch.seconds()
        if self._saving and self.history:
            checkpoint.save_checkpoint(self.progress_file, self._progress())

    def _train_epoch(self, train_data: Any, epoch_idx: int, loss_func: Any = None, show_progress: bool = False) -> Any:
        if self.history and self._stopwatch.is_up():
            self.out_of_time = True
            raise _OutOfTime
        if epoch_idx > self.start_epoch:
            self._save_progress()
            self._report_time_left()
        # A model that only counts would be wrong, not just worse, after half a pass.
        stopwatch = Stopwatch(None, 0) if self.config["MODEL_TYPE"] == ModelType.TRADITIONAL else self._stopwatch
        batches = TimedLoader(train_data, stopwatch, epoch_idx + 1, reporting=self.writes and not show_progress)
        started = time.perf_counter()
        with sharing_cores(reproducible=self.config["reproducibility"]), deterministic(self.config):
            losses = self._run_epoch(batches, epoch_idx, show_progress)
        self.out_of_time = batches.cut_at is not None
        seconds = time.perf_counter() - started
        loss = float(sum(losses) if isinstance(losses, tuple) else losses)
        self._check_nan(torch.tensor(loss))
        self.history.append({"epoch": epoch_idx + 1, "loss": loss, "seconds": round(seconds, 3), "valid": None})
        logger.info("Epoch %d: loss %.4f in %.1f s", epoch_idx + 1, loss, seconds)
        return losses

    def _report_time_left(self) -> None:
        done = len(self.history)
        epochs, message = self.epochs - done, "About {} left"
        if self._validating and (patience := (self.stopping_step + 1 - self.cur_step) * self.eval_step) < epochs:
            epochs, message = patience, "About {} left, and more if validation improves"
        self._stopwatch.report(message, epochs * self.seconds / done)

    def _build_optimizer(self, **options: Any) -> Any:
        has_sparse_tables = any(getattr(module, "sparse", False) is True for module in self.model.modules())
        takes_steps = "learner" in self.config.profile.reads
        if self.learner.lower() == "sparse_adam" and takes_steps and not has_sparse_tables:
            raise refuse("learner", self.learner, "one for dense gradients, such as adam")
        return super()._build_optimizer(**options)

    def _valid_epoch(self, valid_data: Any, show_progress: bool = False) -> tuple[float, dict[str, float]]:
        score, result = super()._valid_epoch(valid_data, show_progress)
        self.history[-1]["valid"] = score
        logger.info("  validation %s %.4f", self.valid_metric, score)
        if score == self.best_valid_score:
            # RecBole counts an equal score as a gain, so a flat metric would never stop.
            score = math.nextafter(score, -math.inf if self.valid_metric_bigger else math.inf)
        return score, result

    def _save_checkpoint(self, epoch: int, verbose: bool = True, **options: Any) -> None:
        self.best_epoch = epoch + 1
        if self._saving:
            checkpoint.save_checkpoint(Path(self.saved_model_file), checkpoint.model_state(self.model))

    def _check_nan(self, loss: torch.Tensor) -> None:
        if not torch.isfinite(loss).all():
            raise RecboleVQError(
                f"The training loss became {float(loss.detach().sum())} in epoch {len(self.history) + 1}. "
                "Lower --learning_rate, or set --clip_grad_norm='{max_norm: 5}'."
            )

    def _add_hparam_to_tensorboard(self, best_valid_result: float) -> None:
        """The run's settings.yaml and result.json hold these."""


_COUNTERS = ("history", "seconds", "best_epoch", "cur_step", "best_valid_score", "best_valid_result")
