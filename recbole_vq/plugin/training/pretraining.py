"""Pre-training on several domains, each of which is validated on its own catalogue."""

import logging
import statistics
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.training.packed import PackedTrainer

logger = logging.getLogger(__name__)


class PretrainingTrainer(PackedTrainer):
    """Takes a loader per domain for evaluation, keyed by the offset of its item ids, and reports their mean."""

    def __init__(self, config: Any, model: Any) -> None:
        super().__init__(config, model)
        self.by_domain: dict[str, dict[str, float]] = {}

    def evaluate(
        self, eval_data: Any, load_best_model: bool = True, model_file: Any = None, show_progress: bool = False
    ) -> dict[str, float]:
        if load_best_model:
            self.load_best(model_file)
        self.by_domain = self._evaluate_domains(eval_data)
        results = list(self.by_domain.values())
        return {name: round(statistics.fmean(result[name] for result in results), 6) for name in results[0]}

    def _evaluate_domains(self, loaders: Mapping[int, RankingLoader]) -> dict[str, dict[str, float]]:
        results = {}
        for offset, loader in loaders.items():
            name, self.item_tensor = loader.dataset.dataset_name, None
            self.eval_collector.data_collect(loader)
            with self._catalogue_of(offset, loader.dataset.item_num):
                results[name] = super().evaluate(loader, load_best_model=False)
            logger.info("  %s: %s %.4f", name, self.valid_metric, results[name][self.valid_metric])
        return results

    @contextmanager
    def _catalogue_of(self, offset: int, size: int) -> Iterator[None]:
        """Show the model one domain's items, under that domain's own ids. The row before them serves as padding."""
        model, whole = self.model, (self.model.item_inputs, self.model.item_counts)
        model.item_inputs, model.item_counts = (part[offset : offset + size] for part in whole)
        try:
            yield
        finally:
            model.item_inputs, model.item_counts = whole
