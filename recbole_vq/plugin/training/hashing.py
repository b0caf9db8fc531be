"""The trainer of binary-code models. Validation and early stopping see only the packed bits."""

import math
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.evaluation.diagnostics import code_diagnostics
from recbole_vq.plugin.evaluation.hashing import collect_hamming_ranks, needs_scores
from recbole_vq.plugin.models.hashing import HashingRecommender, Phase
from recbole_vq.plugin.training.base import ProtocolTrainer
from recbole_vq.plugin.training.frank_wolfe import frank_wolfe_step


class HashingTrainer(ProtocolTrainer):
    """An epoch is a pass over the users. Their histories come from the model, so the loader's batches go unused."""

    def __init__(self, config: Any, model: HashingRecommender) -> None:
        super().__init__(config, model)
        if model.last_epoch is not None:
            self.epochs: int = model.last_epoch

    def diagnostics(self) -> dict[str, Any]:
        users, items = self.model.packed_codes()
        return {
            "bytes_per_item": items.shape[1],
            "users": code_diagnostics(users[1:]),
            "items": code_diagnostics(items[1:]),
        }

    def _build_optimizer(self, **options: Any) -> torch.optim.Optimizer:
        optimizer = super()._build_optimizer(**options)
        for group in optimizer.param_groups:
            if "betas" in group:
                # A user's code takes one step an epoch, so the usual averages would span the whole run.
                group["betas"] = (0.8, 0.9)
        return optimizer

    def _run_epoch(self, train_data: Any, epoch_idx: int, show_progress: bool = False) -> float:
        model = self.model.train()
        phase = model.begin_epoch(epoch_idx)
        if phase.penalty > 0:
            # A convex penalty can hold the codes at zero, so patience runs out only on the concave half of the path.
            self.cur_step = 0
        if not model.is_settled():
            # Whatever has been kept so far gives way to the next epoch that is validated, or else to the last.
            self.best_valid_score = -math.inf if self.valid_metric_bigger else math.inf
            self.best_valid_result = None
        passes = {
            "minibatch": self._minibatch_pass,
            "frank_wolfe": self._frank_wolfe_pass,
            "alternating": self._alternating_pass,
        }
        loss = passes[model.solver](phase)
        model.end_epoch(epoch_idx)
        return loss

    def _alternating_pass(self, phase: Phase) -> float:
        return self.model.improve().item()

    def _frank_wolfe_pass(self, phase: Phase) -> float:
        model, longest = self.model, self.config["longest_step"]
        for codes in (model.user_codes, model.item_codes):
            lists = model.draw_lists(np.arange(model.n_users))
            loss = frank_wolfe_step(model, codes, lists, penalty=phase.penalty, longest=longest)
        return loss / (model.n_users - 1)

    def _minibatch_pass(self, phase: Phase) -> float:
        """Projected gradient steps: on the items after each batch of users, and on the users after the last.

        A user is in one batch, so waiting loses nothing, and spares every batch a step on the whole user table.
        """
        model = self.model
        for group in self.optimizer.param_groups:
            group["lr"] = self.learning_rate * phase.rate
        users = torch.from_numpy(np.flatnonzero(model.interactions.getnnz(1)))
        batches = users[torch.randperm(len(users))].tensor_split(-(-len(users) // self.config["train_batch_size"]))
        total, user_gradient = 0.0, torch.zeros_like(model.user_codes)
        for batch in batches:
            model.user_codes.grad = user_gradient
            loss = model.calculate_loss(Interaction({model.USER_ID: batch}).to(self.device))
            self._check_nan(loss)
            loss.backward()
            total += loss.item()
            user_gradient, model.user_codes.grad = model.user_codes.grad, None
            self._step(model.item_codes, phase.penalty / len(batches))
        model.user_codes.grad = user_gradient
        self._step(model.user_codes, phase.penalty)
        return total / (model.n_users - 1)

    @torch.no_grad()
    def _step(self, codes: Tensor, penalty: float) -> None:
        if penalty and codes.grad is not None:
            codes.grad.add_(codes, alpha=2 * penalty)
        if self.clip_grad_norm:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), **self.clip_grad_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        if self.model.bounded:
            codes.clamp_(-1, 1)

    def _rank(self, eval_data: RankingLoader, show_progress: bool = False) -> dict[str, float]:
        if needs_scores(self.model, self.eval_collector):
            return super()._rank(eval_data, show_progress)
        collect_hamming_ranks(self.eval_collector, eval_data, *self.model.eval().packed_codes())
        return self.evaluator.evaluate(self.eval_collector.get_data_struct())
