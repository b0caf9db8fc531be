"""Training a model and choosing on validation data: all of a run that `tune` needs too."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.deadline import Deadline
from recbole_vq.jobs.pipeline.model_training import changed, fit_model
from recbole_vq.jobs.pipeline.second_stage import SecondStage
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.data.held_out import HeldOutLists
from recbole_vq.plugin.evaluation.collector import TieAwareCollector
from recbole_vq.plugin.evaluation.metrics import TieAwareEvaluator
from recbole_vq.plugin.evaluation.scoring import Ranked, rank_each
from recbole_vq.plugin.training.base import ProtocolTrainer
from recbole_vq.ranker.stage import with_ranker

if TYPE_CHECKING:
    from recbole_vq.jobs.pipeline.training_data import TrainingData

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """A trained model, and its second stage if it has one.

    Attributes:
        whole: The data set with all its stages.
        dataset: The part of it that the model was built on.
        alone: The model's own result in validation.
        judged_by: Its scorer ranks in the trainer's place: in a replay, or on more items than the model was built on.
    """

    config: Config
    whole: Any
    dataset: Any
    trainer: ProtocolTrainer
    alone: dict[str, float]
    stage: SecondStage | None = None
    judged_by: ScorerInputs | None = None

    @property
    def valid(self) -> dict[str, float]:
        return self.stage.valid if self.stage else self.alone

    @property
    def seconds(self) -> float:
        return self.trainer.seconds + (self.stage.facts["seconds"] if self.stage else 0)

    @property
    def inputs(self) -> ScorerInputs | None:
        """Of the scorer that makes the lists, unless the trainer does."""
        return self.stage.inputs if self.stage else self.judged_by

    def with_stage(self, stage: SecondStage) -> Self:
        return replace(self, stage=stage)

    def judged_alone(self, inputs: ScorerInputs, valid: HeldOutLists) -> Self:
        """With the result on `valid` of the scorer that `inputs` make, which ranks from now on."""
        trial = replace(self, judged_by=inputs)
        return replace(trial, alone=trial.rank(valid).metrics if len(valid.users) else {})

    def rank(self, lists: HeldOutLists, metrics: Sequence[str] | None = None) -> Ranked:
        """As the lists would be served. `metrics` take the place of the run's, and are hardly rounded."""
        config = changed(self.config, metrics=[*metrics], metric_decimal_place=12) if metrics else self.config
        if self.inputs:
            return rank_each(lists, self.inputs, {"served": with_ranker}, config)["served"]
        trainer = self.trainer
        trainer.eval_collector = TieAwareCollector(config)
        trainer.evaluator = TieAwareEvaluator(config)
        trainer.eval_collector.data_collect(lists.training_view())
        result = trainer.evaluate(lists, load_best_model=False)
        assert trainer.eval_collector.ranks is not None
        return Ranked(result, trainer.eval_collector.ranks)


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
    # A second stage validates the model too.
    stopping_rows = data.stopping_rows(config) if config["epochs"] or not config["ranker"] else None
    batches = data.batches(config)
    if not stopping_rows and config["epochs"]:
        logger.warning("There is no validation data to stop early on, so all %d epochs run.", config["epochs"])
    trainer = fit_model(
        config, batches, stopping_rows, deadline, trainer_class=data.trainer_class, on_validation=on_validation
    )
    trial = Trial(config, data.dataset, batches.dataset, trainer, trainer.best_valid_result or {})
    return data.validated(trial, deadline)
