"""Whether a model's stored arrays, in the hands of its family's scorer, rank as the model does."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.utils import ModelType

from recbole_vq.errors import ModelFolderError
from recbole_vq.families.query import Query
from recbole_vq.families.registry import build_scorer, family_of
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.plugin.data.histories import Histories
from recbole_vq.plugin.data.split import Stage

_SCORING = ("predict", "full_sort_predict", "forward", "score", "rule", "_scores", "_item_vectors", "_packed")
_USERS_TO_COMPARE = 8


def difference_from(model: Any, inputs: ScorerInputs, dataset: Any) -> str | None:
    """A sentence on how the two differ, or None if they agree."""
    if overridden := _overridden(model):
        return f"it has its own {overridden}."
    histories, lengths = Histories(dataset), dataset.split.known_before(Stage.VALID_CONTEXT)
    inputs = replace(inputs, log=histories.training_log())
    try:
        family_of(inputs.family).check(inputs)
    except ModelFolderError as error:
        return str(error).partition(". ")[0] + "."
    # From the shortest history to the longest.
    by_length = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
    users = np.unique(by_length[np.linspace(0, len(by_length) - 1, _USERS_TO_COMPARE).astype(int)])
    queries = histories.queries(users, lengths[users], np.full(len(users), np.nan))
    served, own = build_scorer(inputs).score(queries).dense(), _own_scores(model, queries)
    scale = np.abs(own[np.isfinite(own)]).max(initial=0)
    return None if np.allclose(served, own, rtol=0, atol=2e-3 * scale) else "their scores differ."


def _own_classes(model: Any) -> list[type]:
    """The user's, as far as the one that names the family."""
    classes = []
    for kind in type(model).__mro__:
        if kind.__module__.startswith("recbole_vq.") or "family" in vars(kind):
            break
        classes.append(kind)
    return classes


def _overridden(model: Any) -> str | None:
    """A few scores cannot show that a method agrees for every user and item."""
    return next((name for owner in (model, *_own_classes(model)) for name in _SCORING if name in vars(owner)), None)


@torch.no_grad()
def _own_scores(model: Any, queries: list[Query]) -> np.ndarray:
    """[queries, items], without RecBole's padding."""
    fields = {model.USER_ID: torch.tensor([query.user + 1 for query in queries])}
    if model.type == ModelType.SEQUENTIAL:
        window = model.max_seq_length
        latest = [query.history.items[-window:] + 1 for query in queries]
        fields[model.ITEM_SEQ] = torch.tensor(np.stack([np.pad(items, (0, window - len(items))) for items in latest]))
        fields[model.ITEM_SEQ_LEN] = torch.tensor([len(items) for items in latest])
    was_training = model.training
    try:
        scores = model.eval().full_sort_predict(Interaction(fields).to(model.device))
    finally:
        model.train(was_training)
    return scores.reshape(len(queries), -1)[:, 1:].float().cpu().numpy()
