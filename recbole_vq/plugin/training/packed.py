"""The trainer of the text models: packed batches, mixed precision, weight averaging and the stages of transfer."""

import logging
from functools import reduce
from typing import Any

import torch
from recbole.data.interaction import Interaction
from recbole.trainer import Trainer
from torch import Tensor

from recbole_vq.codes.quantiser import code_statistics
from recbole_vq.families.sequence.nn.code_embedding import CodeEmbedding
from recbole_vq.families.sequence.nn.precision import mixed_precision
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.evaluation.products import collect_product_ranks, ranks_by_products
from recbole_vq.plugin.training.base import ProtocolTrainer

logger = logging.getLogger(__name__)

_EVENTS_PER_RATE = 25_000
_WORD_RATE = 3
"""As a multiple of the tables' rate. A word's row starts longer than theirs."""
_ADDED_TO_EVERY_ITEM = ("network.encoder.positions.weight", "network.items.shifts")


class PackedTrainer(ProtocolTrainer):
    """Between epochs the model holds the averaged weights, so they are the ones validated, saved and served."""

    def __init__(self, config: Any, model: Any) -> None:
        super().__init__(config, model)
        self.enable_amp = False
        self._steps = 0
        self._other_weights = [parameter.detach().clone() for parameter in self.model.parameters()]
        self._first_table = model.network.items.table.detach().clone() if _is_pulled(config, model) else None
        self._pull_per_step = 0.0
        self.optimizer.register_step_post_hook(self._pull_table)
        self.optimizer.register_step_post_hook(self._update_average)
        self._trainable = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self._alignment: Any = getattr(model.network.items, "alignment", None)
        of_stage_one = 1 if config["alignment_epochs"] is None else config["alignment_epochs"]
        self._alignment_epochs = of_stage_one if self._alignment is not None else 0

    def diagnostics(self) -> dict[str, Any]:
        inputs = self.model.item_inputs[1:]
        return code_statistics(inputs.cpu().numpy()) if inputs.dtype == torch.uint8 else {}

    def _build_optimizer(self, **options: Any) -> torch.optim.Optimizer:
        named = dict(self.model.named_parameters())
        logits = [named.pop(name) for name in list(named) if name.endswith("alignment.logits")]
        by_rate: dict[float, list[Tensor]] = {}
        for name, parameter in named.items():
            by_rate.setdefault(self._rate_of(name), []).append(parameter)
        if max(by_rate) < self.learning_rate:
            logger.warning(f"dense_rate_limit holds every weight to a rate of {max(by_rate):g}. Raise it to go faster.")
        groups: list[dict[str, Any]] = [{"params": parameters, "lr": rate} for rate, parameters in by_rate.items()]
        if logits:
            groups.append({"params": logits, "lr": self.config["alignment_learning_rate"], "weight_decay": 0.0})
        if self.learner.lower() in ("adam", "adamw"):
            groups = [{**group, "fused": True} for group in groups]
        return super()._build_optimizer(params=groups, **options)

    def _rate_of(self, name: str) -> float:
        """Adam moves every weight by about its rate a step, and what that does to a history's state differs by part.

        A table row is one of many in an item's mean, so it moves an item little. A position, or a dense layer's whole
        row, moves every state the same way. If those outrun the items, all histories get one state and learning stalls.
        Plain SGD has one rate, and so has a model that is not packed.
        """
        config, rate = self.config, self.learning_rate
        if self.learner.lower() == "sgd" or config["position_scale"] is None:
            return rate
        if name == "network.items.table":
            # Quick tables would learn a small log by heart.
            for_the_log = min(config["table_rate_factor"] or 1.0, max(1.0, self.model.interactions / _EVENTS_PER_RATE))
            return rate * for_the_log * self._growth_of_tables()
        if name == "network.items.words":
            return _WORD_RATE * self._rate_of("network.items.table")
        of_an_adaptor = name.startswith("network.items.") and self.model.item_inputs.is_floating_point()
        if not (of_an_adaptor or name.startswith("network.encoder.")):
            return rate
        rate = min(rate, config["dense_rate_limit"] or rate)
        return rate * config["position_scale"] if name in _ADDED_TO_EVERY_ITEM else rate

    def _growth_of_tables(self) -> float:
        """How many times larger pre-trained tables are than new ones.

        Only an item vector's direction counts, so at one rate they would turn that many times more slowly.
        """
        config = self.config
        fine_tuning = config["pretrained"] and not self.model.pretraining
        if not (fine_tuning and config["scale_table_rate"] and config["table_initializer_range"]):
            return 1.0
        return max(1.0, float(self.model.network.items.table.detach().std()) / config["table_initializer_range"])

    def _run_epoch(self, train_data: Any, epoch_idx: int, show_progress: bool = False) -> float:
        aligning = epoch_idx < self._alignment_epochs
        self._choose_parameters(aligning)
        if epoch_idx <= self._alignment_epochs:
            # Stage 1 runs to its end, and stage 2 starts with full patience and an average of its own.
            self.cur_step = 0
            self._steps = self._steps if aligning else 0
        self._pull_per_step = 1 - (1 - (self.config["table_pull"] or 0)) ** (1 / len(train_data))
        self._swap_weights()
        total = Trainer._train_epoch(self, train_data, epoch_idx, self._loss, show_progress)
        self._swap_weights()
        if aligning:
            self._alignment.harden()
        return total / len(train_data)

    def _rank(self, eval_data: RankingLoader, show_progress: bool = False) -> dict[str, float]:
        if not ranks_by_products(self.model, eval_data, self.eval_collector):
            return super()._rank(eval_data, show_progress)
        collect_product_ranks(self.eval_collector, eval_data, self.model)
        return self.evaluator.evaluate(self.eval_collector.get_data_struct())

    def _loss(self, batch: Interaction) -> Tensor:
        with mixed_precision(self.device, self.config["enable_amp"]):
            losses = self.model.calculate_loss(batch)
        return reduce(torch.add, losses) if isinstance(losses, tuple) else losses

    def _choose_parameters(self, aligning: bool) -> None:
        """Stage 1 trains the permutations alone; stage 2 all else, less a pre-trained encoder if that is frozen.

        What the model itself holds fixed stays so in both.
        """
        if self.config["pretrained"]:
            for parameter in self._trainable:
                parameter.requires_grad_(not aligning)
            if self.config["freeze_encoder"]:
                self.model.network.encoder.requires_grad_(False)
        if self._alignment is not None:
            self._alignment.requires_grad_(aligning)

    @torch.no_grad()
    def _pull_table(self, *hook_arguments: Any) -> None:
        """Weight decay towards the start. Its share is of an epoch, so the start counts for less in a larger log."""
        if self._first_table is not None:
            self.model.network.items.table.lerp_(self._first_table, self._pull_per_step)

    @torch.no_grad()
    def _update_average(self, *hook_arguments: Any) -> None:
        """The rate falls as 1 / steps, so the average spans the same share of a short run and a long one."""
        self._steps += 1
        if share := self.config["weight_averaging"]:
            rate = min(1.0, 1 / (share * self._steps))
            for average, parameter in zip(self._other_weights, self.model.parameters(), strict=True):
                if parameter.requires_grad:
                    average.lerp_(parameter, rate)

    @torch.no_grad()
    def _swap_weights(self) -> None:
        for other, parameter in zip(self._other_weights, self.model.parameters(), strict=True):
            if self.config["weight_averaging"] and parameter.requires_grad:
                current = parameter.clone()
                if self._steps:
                    parameter.copy_(other)
                other.copy_(current)

    def _progress(self) -> dict[str, Any]:
        return super()._progress() | {
            "steps": self._steps,
            "other_weights": self._other_weights,
            "first_table": self._first_table,
        }

    def _load_progress(self, state: dict[str, Any]) -> None:
        super()._load_progress(state)
        self._steps = state["steps"]
        self._other_weights = state["other_weights"]
        self._first_table = state["first_table"]


def _is_pulled(config: Any, model: Any) -> bool:
    return bool(config["table_pull"]) and isinstance(model.network.items, CodeEmbedding)
