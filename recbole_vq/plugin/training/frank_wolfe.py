"""The paper's solver for DLPR: Frank-Wolfe steps on the users' codes and the items' in turn."""

from collections.abc import Callable

import torch
from torch import Tensor

from recbole_vq.families.binary.kernels.lists import RankingLists
from recbole_vq.plugin.models.dlpr import DLPR

_HALVINGS = 12


def frank_wolfe_step(model: DLPR, codes: Tensor, lists: RankingLists, *, penalty: float, longest: float) -> float:
    """Move `codes`, one of the model's two tables, without raising L + penalty |codes|^2 on `lists`. Returns L.

    The lists are those of all users. The move is towards the corner of the cube that minimises the objective's linear
    approximation, by at most `longest` of the way.
    """

    def scores_with(table: Tensor) -> Tensor:
        users, items = (table if own is codes else own.detach() for own in (model.user_codes, model.item_codes))
        return model.list_scores(users, items, lists)

    scores = scores_with(codes)
    loss = model.list_loss(scores, lists)
    (gradient,) = torch.autograd.grad(loss, codes)
    with torch.no_grad():
        corner = -(gradient + 2 * penalty * codes).sign()
        # Scores are linear in either table, so the search needs no more products of codes.
        corner_scores = scores_with(corner)
        losses = {0.0: loss.item()}

        def objective(step: float) -> float:
            if step:
                losses[step] = model.list_loss(scores.lerp(corner_scores, step), lists).item()
            return losses[step] + penalty * codes.lerp(corner, step).square().sum(dtype=torch.float64).item()

        step = line_search(objective, longest)
        codes.lerp_(corner, step)
    return losses[step]


def line_search(objective: Callable[[float], float], longest: float) -> float:
    """Halve the step from `longest` until that stops helping. Returns 0 if no step lowers `objective`."""
    best, lowest = 0.0, objective(0.0)
    for halvings in range(_HALVINGS):
        step = longest / 2**halvings
        value = objective(step)
        if value < lowest:
            best, lowest = step, value
        elif best:
            break
    return best
