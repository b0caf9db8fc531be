"""What the entrants of race.py share: the split, the score and the clock. It runs in the peers' environment too."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

K = 10
TRAIN, VALID, TEST = range(3)
_USERS_AT_ONCE = 512


class Events(NamedTuple):
    """Grouped by user, oldest first. Item 0 is padding. `vectors` [items, width] are those of the items' text."""

    users: np.ndarray
    items: np.ndarray
    stages: np.ndarray
    vectors: np.ndarray

    @classmethod
    def load(cls, folder: Path) -> "Events":
        return cls(**np.load(folder / "events.npz"))

    def before(self, stage: int) -> csr_matrix:
        """[users, items] of float32: 1 for each item in a user's history."""
        known = self.stages < stage
        shape = (self.users.max() + 1, len(self.vectors))
        counts = csr_matrix((np.ones(known.sum(), dtype=np.float32), (self.users[known], self.items[known])), shape)
        return counts.sign()

    def ndcg(self, stage: int, scores_of: Callable[[np.ndarray], np.ndarray]) -> float:
        """By the package's protocol: one target a user, earlier items hidden, and ties at their expected value."""
        held_out = np.flatnonzero(self.stages == stage)
        history = self.before(stage)
        gains = np.zeros(len(self.vectors) + 1)
        gains[1 : K + 1] = 1 / np.log2(np.arange(2, K + 2))
        summed_gains = gains.cumsum()
        total = 0.0
        for rows in np.array_split(held_out, len(held_out) // _USERS_AT_ONCE + 1):
            scores = scores_of(self.users[rows])
            scores[:, 0] = -np.inf
            scores[history[self.users[rows]].nonzero()] = -np.inf
            own = scores[np.arange(len(rows)), self.items[rows]][:, None]
            above = np.count_nonzero(scores > own, axis=1)
            tied = np.count_nonzero(scores == own, axis=1)
            total += ((summed_gains[above + tied] - summed_gains[above]) / tied)[np.isfinite(own[:, 0])].sum()
        return total / len(held_out)


class Trial(NamedTuple):
    """It ends after `patience` epochs with no gain, or with the first epoch that ends after `seconds` of training."""

    entrant: str
    settings: dict[str, Any]
    patience: int
    seconds: float


class Curve:
    """A trial's scores, against the CPU time since this was made. Scoring is off the clock."""

    def __init__(self, trial: Trial, clock: Callable[[], float] = time.process_time) -> None:
        self.points: list[dict[str, float]] = []
        self._trial = trial
        self._clock = clock
        self._seconds = 0.0
        self._stale_epochs = 0
        self._started = clock()

    @property
    def has_converged(self) -> bool:
        return self._stale_epochs >= self._trial.patience

    @property
    def is_finished(self) -> bool:
        return self.has_converged or self._seconds >= self._trial.seconds

    def record(self, epoch: int, ndcg: Callable[[int], float]) -> None:
        """Keep a point if validation has improved. Only then are the test rows scored."""
        self._seconds += self._clock() - self._started
        valid = ndcg(VALID)
        print(f"  epoch {epoch}: {valid:.4f} after {self._seconds:.1f} s", flush=True)
        if self.points and valid <= self.points[-1]["valid"]:
            self._stale_epochs += 1
        else:
            self._stale_epochs = 0
            self.points.append({"epoch": epoch, "seconds": self._seconds, "valid": valid, "test": ndcg(TEST)})
        self._started = self._clock()

    def save(self, path: Path) -> None:
        """Whole or not at all, so that a killed trial is run again."""
        result = {"points": self.points, "converged": self.has_converged, "seconds": self._seconds}
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(self._trial._asdict() | result), encoding="utf-8")
        draft.replace(path)


def run_as_peer(train: Callable[[Events, Trial], Curve], result: str, trial: str) -> None:
    """The `main` of a script that race.py starts in the peers' environment."""
    path = Path(result)
    train(Events.load(path.parent), Trial(*json.loads(trial))).save(path)
