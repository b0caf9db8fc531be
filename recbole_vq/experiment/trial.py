"""Training a model and choosing on validation data: all of a run that `tune` needs too."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from recbole_vq.config import Config
from recbole_vq.data.dataset import InteractionDataset
from recbole_vq.data.preparation import training_loader, validation_loader
from recbole_vq.data.ranking_loader import RankingLoader
from recbole_vq.evaluation.collector import TieAwareCollector
from recbole_vq.evaluation.metrics import Ranks, TieAwareEvaluator
from recbole_vq.experiment.export import materials_of
from recbole_vq.experiment.fitting import changed, fit_model
from recbole_vq.experiment.second_stage import SecondStage, fit_second_stage
from recbole_vq.training.base import ProtocolTrainer

logger = logging.getLogger(__name__)

Ranked = tuple[dict[str, float], Ranks]


@dataclass(frozen=True)
class Trial:
    """A trained model, and its second stage if it has one. `dataset` is the one that it was built on."""

    config: Config
    dataset: Any
    trainer: ProtocolTrainer
    stage: SecondStage | None

    @property
    def valid(self) -> dict[str, float]:
        return self.stage.valid if self.stage else self.trainer.best_valid_result or {}

    @property
    def seconds(self) -> float:
        return self.trainer.seconds + (self.stage.facts["seconds"] if self.stage else 0)

    def rank(self, loader: RankingLoader, metrics: Sequence[str] | None = None) -> Ranked:
        """As the lists would be served. `metrics` take the place of the run's, and are hardly rounded."""
        config = changed(self.config, metrics=[*metrics], metric_decimal_place=12) if metrics else self.config
        return self.stage.rank(loader, config) if self.stage else self.rank_alone(loader, config)

    def rank_alone(self, loader: RankingLoader, config: Config) -> Ranked:
        """By the model, without a second stage."""
        trainer = self.trainer
        trainer.eval_collector, trainer.evaluator = TieAwareCollector(config), TieAwareEvaluator(config)
        trainer.eval_collector.data_collect(loader.training_view())
        result = trainer.evaluate(loader, load_best_model=False)
        assert trainer.eval_collector.ranks is not None
        return result, trainer.eval_collector.ranks


def train_and_validate(
    config: Config, dataset: InteractionDataset, on_validation: Callable[[int, float], None] | None = None
) -> Trial:
    valid, train = validation_loader(config, dataset), training_loader(config, dataset)
    if not valid:
        logger.warning("There is no validation data to stop early on, so all %d epochs run.", config["epochs"])
    trainer = fit_model(config, train, valid, on_validation=on_validation)
    stage = None
    if config["ranker"] and hasattr(config.model_class, "family"):
        materials = materials_of(config, trainer.model, train.dataset, valid.histories.training_log())
        if materials and (valid or not config["fit_ranker"]):
            # The ranker has as long as the model had, and whatever the model left of that.
            seconds = 2 * 60 * config["minutes"] - trainer.seconds if config["minutes"] else None
            stage = fit_second_stage(config, materials, valid, trainer.best_valid_result or {}, seconds=seconds)
        else:
            logger.warning("The setting ranker is ignored: it needs validation data, and a model that can be served.")
    return Trial(config, train.dataset, trainer, stage)
