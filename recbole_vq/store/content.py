"""A trained model as plain values, and a model folder's state as a corpus with the version in service."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from recbole_vq.corpus.corpus import Corpus
from recbole_vq.corpus.erasure import Erasures, erased_until
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items

Arrays = Mapping[str, Mapping[str, np.ndarray]]
"""By part, such as "items" or "weights", and then by name."""
USER_PART = "users"
"""The one part whose arrays have a row for each user."""


@dataclass(frozen=True, kw_only=True)
class Version:
    """What one training made.

    Attributes:
        info: JSON: the model's name and family, its settings, what it was trained on, and its scores.
        arrays: Weights and codes. Their rows are those of the first of `item_ids` and `user_ids`.
        item_texts: What each item said when the version last saw it. One that says otherwise now needs a new code.
        user_ids: Empty unless the arrays have rows for users.
        tie_order: [items]. It settles equal scores, the lowest first.
        edits_until: The time of the latest edit of an item that it has seen.
    """

    info: dict[str, Any]
    arrays: Arrays
    item_ids: list[str]
    item_texts: list[str]
    user_ids: list[str]
    tie_order: np.ndarray
    edits_until: float = 0.0

    @classmethod
    def of(cls, corpus: Corpus, info: dict[str, Any], arrays: Arrays, tie_order: np.ndarray) -> Self:
        """Of `arrays` that are under the numbers of `corpus`, and up to date with its items."""
        rows = max(map(len, arrays.get(USER_PART, {}).values()), default=0)
        return cls(
            info=info,
            arrays=arrays,
            item_ids=corpus.items.ids,
            item_texts=corpus.items.texts,
            user_ids=corpus.user_ids if rows == len(corpus.user_ids) else corpus.user_ids[:rows],
            tie_order=tie_order,
            edits_until=max((edit.time for edit in corpus.edits.values()), default=0.0),
        )

    def with_parts(self, parts: Arrays) -> Self:
        return replace(self, arrays={**self.arrays, **parts})

    def without_users(self, erasures: Erasures) -> Self:
        staying = np.isnan(erased_until(self.user_ids, erasures))
        if staying.all():
            return self
        rows = {name: array[staying[: len(array)]] for name, array in self.arrays[USER_PART].items()}
        user_ids = [user for user, stays in zip(self.user_ids, staying.tolist(), strict=True) if stays]
        return replace(self.with_parts({USER_PART: rows}), user_ids=user_ids)


@dataclass(frozen=True)
class ModelFolder:
    """A corpus and a version that number their items alike, and their users as far as the version has any."""

    corpus: Corpus
    version: Version

    @property
    def info(self) -> dict[str, Any]:
        return self.version.info

    @property
    def arrays(self) -> Arrays:
        return self.version.arrays

    @property
    def items(self) -> Items:
        return self.corpus.items

    @property
    def user_ids(self) -> list[str]:
        return self.corpus.user_ids

    @property
    def events(self) -> Events:
        return self.corpus.events


def with_new_ties(tie_order: np.ndarray, count: int, seed: int) -> np.ndarray:
    """With `count` more items, which take random places, so that ties favour neither them nor the old ones."""
    before = len(tie_order)
    places = np.random.default_rng([seed, before]).uniform(-1, before, count)
    old_ahead = np.ceil(places).astype(np.int64)
    new_ahead = np.bincount(old_ahead, minlength=before + 1).cumsum()
    return np.append(tie_order + new_ahead[tie_order], old_ahead + places.argsort().argsort())
