"""What DCF, DPR, DRMF and DiscreteMF share: rounds of Sweep over the users' codes and then the items'."""

from typing import Annotated, Any, ClassVar

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field
from torch import Tensor

from recbole_vq.families.binary.kernels.lists import draw_lists
from recbole_vq.families.binary.kernels.ragged import fill_dots
from recbole_vq.families.sequence.nn.packing import spans
from recbole_vq.kernels.threads import over_rows
from recbole_vq.plugin.models.hashing import HashingRecommender, Phase, fresh_rng
from recbole_vq.settings.common import OptimiserSettings
from recbole_vq.settings.declaring import Settings, Several, Whole

Weight = Annotated[float, Field(ge=0, le=1e9)]
Ridge = Annotated[float, Field(ge=1e-9, le=1e9)]


class SweepSettings(Settings):
    warm_start_epochs: Whole
    sweeps: Several


class BalanceSettings(Settings):
    user_balance: Ridge
    item_balance: Ridge


class SweepRecommender(HashingRecommender):
    """An epoch is a round on bits, and the first begins with `warm_start_epochs` rounds on real numbers.

    A subclass supplies `start` and `run_round`. They and the 0/1 matrix `seen` [U, I] leave out RecBole's padding.
    """

    solver = "alternating"
    declared_settings: ClassVar[tuple[type[Settings], ...]] = (SweepSettings,)
    ignored_settings = (OptimiserSettings,)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.schedule = SweepSettings.of(config.final_config_dict)
        self.seen = self.interactions[1:, 1:].astype(np.float64).sorted_indices()
        self.epoch = 0

    def start(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        """The real numbers that a table of codes starts from."""
        return rng.standard_normal(shape)

    def run_round(self, users: np.ndarray, items: np.ndarray, rng: np.random.Generator, *, binary: bool) -> float:
        """Improve `users` [U, f] and then `items` [I, f] in place. Returns the loss on the data, without penalties."""
        raise NotImplementedError

    def begin_epoch(self, epoch: int) -> Phase:
        self.epoch = epoch
        return Phase()

    @torch.no_grad()
    def improve(self) -> Tensor:
        """One epoch. Returns its loss per user."""
        rng, tables = fresh_rng(), (self.user_codes[1:], self.item_codes[1:])
        users, items = (table.cpu().numpy().copy() for table in tables)
        if self.epoch == 0:
            users[:], items[:] = self.start(rng, users.shape), self.start(rng, items.shape)
            for _ in range(self.schedule.warm_start_epochs):
                self.run_round(users, items, rng, binary=False)
        loss = self.run_round(users, items, rng, binary=True)
        for table, codes in zip(tables, (users, items), strict=True):
            table.copy_(torch.from_numpy(codes))
        return torch.tensor(loss / len(users))


def delegate(codes: np.ndarray, rng: np.random.Generator, *, centred: bool = True) -> np.ndarray:
    """The X nearest to `codes` [n, f] with X'X = n I and, if `centred`, columns that sum to zero.

    Directions that the codes leave open are filled at random. With too few rows for f of them, the rest stay zero.
    """
    rows = len(codes)
    values = codes.astype(np.float64)
    if centred:
        values -= values.mean(0)
    spectrum, basis = np.linalg.eigh(values.T @ values)
    spanned = spectrum > 1e-10 * spectrum[-1]
    left = values @ (basis[:, spanned] / np.sqrt(spectrum[spanned]))
    nearest = left @ basis[:, spanned].T
    if missing := min(len(basis), rows - centred) - left.shape[1]:
        taken = np.column_stack([np.ones((rows, int(centred))), left])
        filling = np.linalg.qr(np.column_stack([taken, rng.standard_normal((rows, missing))])).Q
        nearest += filling[:, taken.shape[1] :] @ basis[:, :missing].T
    return np.sqrt(rows) * nearest


def take_signs(*tables: np.ndarray) -> None:
    """In place, with zero counted as +1."""
    for table in tables:
        table[:] = np.where(table >= 0, 1, -1)


def with_values(pattern: sp.csr_matrix, values: np.ndarray) -> sp.csr_matrix:
    """`pattern`'s stored entries, in their order, with other values."""
    return sp.csr_matrix((values, pattern.indices, pattern.indptr), pattern.shape)


def entry_rows(pattern: sp.csr_matrix) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))


def entry_scores(pattern: sp.csr_matrix, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """b.d at each stored entry of `pattern` [U, I]."""
    scores = np.empty(pattern.nnz, dtype=users.dtype)
    offsets, ids = pattern.indptr.astype(np.int64), pattern.indices.astype(np.int32)
    over_rows(fill_dots, len(users), offsets, ids, users, items, scores)
    return scores.astype(np.float64)


def draw_unseen(seen: sp.csr_matrix, per_item: int, rng: np.random.Generator) -> sp.csr_matrix:
    """[U, I]: for each of a user's items, `per_item` entries of 1 at unseen items, drawn with replacement."""
    lists = draw_lists(
        seen, max_positives=None, negatives_per_list=0, negatives_per_positive=per_item, first_item=0, rng=rng
    )
    counts = np.zeros(seen.shape[0], dtype=np.int64)
    counts[lists.rows] = np.diff(lists.offsets) - lists.positives
    drawn = lists.items[spans(lists.offsets[:-1] + lists.positives, counts[lists.rows])]
    return sp.csr_matrix((np.ones(len(drawn)), drawn, np.append(0, counts.cumsum())), seen.shape)
