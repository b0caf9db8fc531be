"""Scores from bits: a trained user has a stored code until their next event, and any other history gets one."""

from functools import cached_property

import numpy as np

from recbole_vq.codes.bits import unpack
from recbole_vq.families.binary.bit_index import BitIndex
from recbole_vq.families.binary.folding import CodeLearner, taught_items
from recbole_vq.families.binary.kernels.fold_in import bit_shares, fold_in
from recbole_vq.families.learned import Histories, IndexScores, LearnedScorer, encoded_rows
from recbole_vq.families.likeness import likeness_lifts, strongest_first
from recbole_vq.families.scorer import Reason, Scores
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.search.index import Shifts


class BitScorer(LearnedScorer):
    """A score is the share of equal bits."""

    def __init__(self, inputs: ScorerInputs) -> None:
        self._codes, users = inputs.arrays["items"]["codes"], inputs.arrays["users"]
        super().__init__(inputs, len(self._codes))
        self.index = BitIndex(self._codes, inputs.tie_order[: len(self._codes)])
        self._users = users
        self._trained = encoded_rows(users, len(users["codes"]))
        self._repeats = bool(inputs.settings.get("recommend_seen"))

    def item_codes(self, items: np.ndarray) -> np.ndarray:
        return self._codes[items]

    def user_codes(self, histories: Histories, users: np.ndarray) -> np.ndarray:
        codes = np.empty((len(users), self.index.width), dtype=np.uint8)
        for row, user in enumerate(users.tolist()):
            history = histories[row]
            if self._has_current_code(user, history):
                codes[row] = self._users["codes"][user]
            else:
                codes[row] = self._learned(history, user)
        return codes

    def item_vectors(self, items: np.ndarray) -> np.ndarray:
        return unpack(self._codes[items])

    def user_vectors(self, histories: Histories, users: np.ndarray) -> np.ndarray:
        return unpack(self.user_codes(histories, users))

    @cached_property
    def _shares(self) -> np.ndarray:
        return bit_shares(self._codes)

    @cached_property
    def _learner(self) -> CodeLearner:
        return CodeLearner(self.index, self._shares, self.sample)

    def _has_current_code(self, user: int, history: np.ndarray) -> bool:
        """Whether training gave the user a code, and the user has had no event since."""
        if not (0 <= user < len(self._trained) and self._trained[user]):
            return False
        return "event_counts" not in self._users or len(history) <= self._users["event_counts"][user]

    def _learned(self, history: np.ndarray, user: int) -> np.ndarray:
        taught = taught_items(self._log, history, user, len(self._codes), repeats=self._repeats)
        if len(taught):
            return self._learner.learn(taught, history)
        # No other user has had these items, so their own bits are all that there is to go by.
        return fold_in(self._codes[np.unique(history)], self._shares)

    def _score(self, histories: Histories, users: np.ndarray) -> Scores:
        return _BitScores(self, self.user_codes(histories, users), histories)

    def _similar(self, items: np.ndarray) -> Scores:
        return IndexScores(self.index, self._codes[items], Shifts.none(len(items)))


class _BitScores(IndexScores):
    def __init__(self, scorer: BitScorer, codes: np.ndarray, histories: Histories) -> None:
        super().__init__(scorer.index, codes, Shifts.none(len(codes)))
        self._scorer, self._histories = scorer, histories

    def reasons(self, row: int, items: np.ndarray) -> list[list[Reason]]:
        sample = self._scorer.sample
        lifts = self.of(row, items) - self.of(row, sample).mean()
        return strongest_first(likeness_lifts(lifts, items, self._histories[row], sample, self._scorer.item_vectors))
