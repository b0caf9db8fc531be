"""Training a model and choosing on validation data: all of a run that `tune` needs too."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from recbole_vq.families.scorer import Scorer
from recbole_vq.jobs.pipeline.deadline import Deadline
from recbole_vq.jobs.pipeline.model_training import changed, fit_model
from recbole_vq.jobs.pipeline.second_stage import SecondStage
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.evaluation.collector import TieAwareCollector
from recbole_vq.plugin.evaluation.metrics import Ranks, TieAwareEvaluator
from recbole_vq.plugin.evaluation.scoring import rank_with
from recbole_vq.plugin.training.base import ProtocolTrainer

if TYPE_CHECKING:
    from recbole_vq.jobs.pipeline.training_data import TrainingData

logger = logging.getLogger(__name__)

Ranked = tuple[dict[str, float], Ranks]


@dataclass(frozen=True)
class Trial:
    """A trained model, and its second stage if it has one.

    Attributes:
        whole: The data set with all its stages.
        dataset: The part of it that the model was built on.
        alone: The model's own result in validation.
        scorer: Ranks in the trainer's place, where the model is judged on more items than it was built on.
    """

    config: Config
    whole: Any
    dataset: Any
    trainer: ProtocolTrainer
    alone: dict[str, float]
    stage: SecondStage | None = None
    scorer: Scorer | None = None

    @property
    def valid(self) -> dict[str, float]:
        return self.stage.valid if self.stage else self.alone

    @property
    def seconds(self) -> float:
        return self.trainer.seconds + (self.stage.facts["seconds"] if self.stage else 0)

    def with_stage(self, stage: SecondStage) -> Self:
        return replace(self, stage=stage)

    def rank(self, loader: RankingLoader, metrics: Sequence[str] | None = None) -> Ranked:
        """As the lists would be served. `metrics` take the place of the run's, and are hardly rounded."""
        config = changed(self.config, metrics=[*metrics], metric_decimal_place=12) if metrics else self.config
        return self.stage.rank(loader, config) if self.stage else self.rank_alone(loader, config)

    def rank_alone(self, loader: RankingLoader, config: Config) -> Ranked:
        """By the model, without a second stage."""
        if self.scorer:
            return rank_with(loader, self.scorer, config=config)
        trainer = self.trainer
        trainer.eval_collector = TieAwareCollector(config)
        trainer.evaluator = TieAwareEvaluator(config)
        trainer.eval_collector.data_collect(loader.training_view())
        result = trainer.evaluate(loader, load_best_model=False)
        assert trainer.eval_collector.ranks is not None
        return result, trainer.eval_collector.ranks


def train_and_validate(
    config: Config,
    data: "TrainingData",
    on_validation: Callable[[int, float], None] | None = None,
    deadline: Deadline | None = None,
) -> Trial:
    """With no `deadline`, the trial has the minutes of `config` to itself."""
    if deadline is None:
        deadline = Deadline(config["minutes"])
        deadline.divide(data.shares(config))
    stopping_rows = data.stopping_rows(config)
    batches = data.batches(config)
    if not stopping_rows:
        logger.warning("There is no validation data to stop early on, so all %d epochs run.", config["epochs"])
    trainer = fit_model(
        config, batches, stopping_rows, deadline, trainer_class=data.trainer_class, on_validation=on_validation
    )
    trial = Trial(config, data.dataset, batches.dataset, trainer, trainer.best_valid_result or {})
    return data.validated(trial, stopping_rows, deadline)
