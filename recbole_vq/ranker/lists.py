"""The lists that a ranker is fitted on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from recbole_vq.ranker.matrix import Features, as_matrix


class TrainingLists(NamedTuple):
    """The candidates of all lists, end to end. `features` is float16 [candidates, names], and `wanted` is bool.

    The others have an entry per list. `targets` counts its held-out items, among the candidates or not.
    """

    names: tuple[str, ...]
    features: np.ndarray
    wanted: np.ndarray
    lengths: np.ndarray
    targets: np.ndarray
    users: np.ndarray

    def found(self) -> np.ndarray:
        """How many of each list's targets are among its candidates."""
        return np.add.reduceat(self.wanted, self.lengths.cumsum() - self.lengths, dtype=np.int64)

    def matrices(self) -> Iterator[np.ndarray]:
        """Each list's features, as float32 [names, candidates]."""
        for features in torch.from_numpy(self.features).split(self.lengths.tolist()):
            yield features.float().numpy().T


class Gathering:
    """Takes the features that `names` lists, or else all that any list has."""

    def __init__(self, names: tuple[str, ...] = ()) -> None:
        self._names = names
        self._open = not names
        self._known: set[str] = set()
        self._matrices: list[np.ndarray] = []
        self._rows: list[tuple[np.ndarray, int, int]] = []

    def add(self, user: int, features: Features, wanted: np.ndarray, targets: int) -> None:
        if self._open and not self._known.issuperset(features.names):
            self._names += tuple(name for name in features.names if name not in self._known)
            self._known.update(features.names)
        # torch converts to and from float16 several times quicker than NumPy.
        matrix = torch.from_numpy(as_matrix(features, self._names))
        self._matrices.append(matrix.clamp(-6e4, 6e4).half().numpy())
        self._rows.append((wanted, targets, user))

    def lists(self) -> TrainingLists | None:
        """None if there is none. Empties the gathering as it goes, so that the features are never held twice."""
        if not self._rows:
            return None
        wanted: Sequence[np.ndarray]
        wanted, targets, users = zip(*self._rows, strict=True)
        lengths = np.array([*map(len, wanted)])
        features = np.zeros((lengths.sum(), len(self._names)), dtype=np.float16)
        for end in lengths.cumsum()[::-1]:
            matrix = self._matrices.pop()
            features[end - matrix.shape[1] : end, : len(matrix)] = matrix.T
        return TrainingLists(self._names, features, np.concatenate(wanted), lengths, np.array(targets), np.array(users))
