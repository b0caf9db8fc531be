"""Trending's trainer, which has only settings to choose."""

from typing import Any

from recbole.trainer import TraditionalTrainer

from recbole_vq.families.counts.simple import TrendingSettings
from recbole_vq.plugin.evaluation.trending import tuned_trending
from recbole_vq.plugin.training.base import ProtocolTrainer


class TrendingTrainer(ProtocolTrainer, TraditionalTrainer):
    """The choice goes into the run's settings, where a refit and the model folder find it."""

    def fit(self, train_data: Any, *arguments: Any, **options: Any) -> tuple[float, Any]:
        settings = self.config.settings
        given = {key: settings[key] for key in TrendingSettings.model_fields}
        settings.update(tuned_trending(self.config, train_data.dataset, self.model.inputs, given).settings)
        self.model.use_settings(settings)
        return super().fit(train_data, *arguments, **options)
