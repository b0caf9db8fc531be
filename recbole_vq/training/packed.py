"""The trainer of the text models: packed batches, mixed precision, weight averaging and the stages of transfer."""

from typing import Any

import torch
from recbole.data.interaction import Interaction
from recbole.trainer import Trainer
from torch import Tensor

from recbole_vq.codes.quantiser import code_statistics
from recbole_vq.nn.precision import mixed_precision
from recbole_vq.training.base import ProtocolTrainer


class PackedTrainer(ProtocolTrainer):
    """Between epochs the model holds the averaged weights, so they are the ones validated, saved and served."""

    def __init__(self, config: Any, model: Any) -> None:
        super().__init__(config, model)
        self.enable_amp = False
        self._steps = 0
        self._other_weights = [parameter.detach().clone() for parameter in self.model.parameters()]
        self.optimizer.register_step_post_hook(self._update_average)
        self._alignment: Any = getattr(model.network.items, "alignment", None)
        self._alignment_epochs = config["alignment_epochs"] if self._alignment is not None else 0

    def diagnostics(self) -> dict[str, Any]:
        inputs = self.model.item_inputs[1:]
        return code_statistics(inputs.cpu().numpy()) if inputs.dtype == torch.uint8 else {}

    def _build_optimizer(self, **options: Any) -> torch.optim.Optimizer:
        named = dict(self.model.named_parameters())
        logits = [named.pop(name) for name in list(named) if name.endswith("alignment.logits")]
        groups: list[dict[str, Any]] = [{"params": list(named.values())}]
        if logits:
            groups.append({"params": logits, "lr": self.config["alignment_learning_rate"], "weight_decay": 0.0})
        if self.learner.lower() in ("adam", "adamw"):
            groups = [{**group, "fused": True} for group in groups]
        return super()._build_optimizer(params=groups, **options)

    def _run_epoch(self, train_data: Any, epoch_idx: int, show_progress: bool = False) -> float:
        aligning = epoch_idx < self._alignment_epochs
        self._choose_parameters(aligning)
        if epoch_idx <= self._alignment_epochs:
            # Stage 1 runs to its end, and stage 2 starts with full patience and an average of its own.
            self.cur_step = 0
            self._steps = self._steps if aligning else 0
        self._swap_weights()
        total = Trainer._train_epoch(self, train_data, epoch_idx, self._loss, show_progress)
        self._swap_weights()
        if aligning:
            self._alignment.harden()
        return total / len(train_data)

    def _loss(self, batch: Interaction) -> Tensor:
        with mixed_precision(self.device, self.config["enable_amp"]):
            return self.model.calculate_loss(batch)

    def _choose_parameters(self, aligning: bool) -> None:
        """Stage 1 trains the permutations alone; stage 2 all else, less a pre-trained encoder if that is frozen."""
        if self.config["pretrained"]:
            self.model.requires_grad_(not aligning)
            self.model.network.encoder.requires_grad_(not aligning and not self.config["freeze_encoder"])
        if self._alignment is not None:
            self._alignment.requires_grad_(aligning)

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
        return {**super()._progress(), "steps": self._steps, "other_weights": self._other_weights}

    def _load_progress(self, state: dict[str, Any]) -> None:
        super()._load_progress(state)
        self._steps, self._other_weights = state["steps"], state["other_weights"]
