"""DLPR, DLPRPlus and ITQ in serving: a known user has a stored code, and any other history is folded into one."""

import numpy as np

from recbole_vq.codes.bits import unpack
from recbole_vq.kernels.fold_in import bit_shares, fold_in
from recbole_vq.search.bit_index import BitIndex
from recbole_vq.serving.scorer import Histories, Queries, Scorer
from recbole_vq.store.folder import ModelFolder


class BitScorer(Scorer):
    """A score is the share of equal bits."""

    def __init__(self, content: ModelFolder) -> None:
        items = content.parts["items.safetensors"]
        self.index = BitIndex(items["codes"], items["tie_order"])
        self._user_codes = content.parts["users.safetensors"]["codes"]
        self._shares = bit_shares(items["codes"])

    def for_histories(self, histories: Histories, users: np.ndarray) -> Queries:
        codes = self._user_codes[users]
        for row in np.flatnonzero(users < 0).tolist():
            codes[row] = fold_in(self.index.codes(np.unique(histories[row])), self._shares)
        return Queries(codes)

    def for_items(self, items: np.ndarray) -> Queries:
        return Queries(self.index.codes(items))

    def item_vectors(self, items: np.ndarray) -> np.ndarray:
        return unpack(self.index.codes(items))

    def user_vectors(self, histories: Histories, users: np.ndarray) -> np.ndarray:
        return unpack(self.for_histories(histories, users).values)
