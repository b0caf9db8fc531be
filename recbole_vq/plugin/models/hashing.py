"""What every binary-code model shares: a code per user and item, and the share of equal bits as the score."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from torch import Tensor

from recbole_vq.codes.bits import pack, unpack
from recbole_vq.errors import SettingsError
from recbole_vq.families.binary.nn.ragged import as_array
from recbole_vq.families.binary.settings import BitSettings
from recbole_vq.plugin.config import require_our_config
from recbole_vq.plugin.models.stored import rows_with_codes
from recbole_vq.settings.declaring import Settings
from recbole_vq.store.content import Arrays

_STORED_BIT = 0.5
"""How firmly a stored bit starts: a few steps against it flip it, and one noisy step does not."""


class Phase(NamedTuple):
    """How one epoch differs from the others."""

    rate: float = 1.0  # the share of `learning_rate`
    penalty: float = 0.0  # the weight of the relaxed codes' squared norm, beside the loss


class HashingRecommender(GeneralRecommender):
    """`user_codes` [U, f] and `item_codes` [I, f] are relaxed to real numbers. Only their signs are ever scored.

    `HashingTrainer` calls `calculate_loss` with a batch of users, and expects the sum of their losses. Row 0 of each
    table, and row and column 0 of the 0/1 matrix `interactions` [U, I], are RecBole's padding.
    """

    input_type = InputType.LISTWISE
    family = "bits"
    declared_settings: ClassVar[tuple[type[Settings], ...]] = (BitSettings,)
    trainer_class: ClassVar[str | type] = "recbole_vq.plugin.training.hashing:HashingTrainer"
    solver = "minibatch"
    """How the trainer runs an epoch: `minibatch` or `frank_wolfe` steps, or `alternating`, a call of `improve`."""
    bounded = True
    """Whether the relaxed codes are kept within [-1, 1]."""
    last_epoch: int | None = None
    """The length of the model's own schedule, if it has one. It shrinks to fit a smaller `epochs`."""
    continuing = False
    """Whether the codes came from `load_stored`, so that the start of the schedule must not undo them."""

    def __init__(self, config: Any, dataset: Any) -> None:
        require_our_config(self, config)
        super().__init__(config, dataset)
        self.code_length = BitSettings.of(config.final_config_dict).code_length
        self.interactions = dataset.inter_matrix(form="csr").astype(np.float32)
        self.interactions.sum_duplicates()
        self.interactions.data[:] = 1
        self.user_codes, self.item_codes = (
            torch.nn.Parameter(0.1 * torch.randn(rows, self.code_length)) for rows in (self.n_users, self.n_items)
        )

    def begin_epoch(self, epoch: int) -> Phase:
        """Called before each pass, counted from 0."""
        return Phase()

    def end_epoch(self, epoch: int) -> None:
        """Called after each pass."""

    def is_settled(self) -> bool:
        """Whether the codes as they stand may be the result of training."""
        return True

    def relaxed_codes(self) -> tuple[Tensor, Tensor]:
        """The real vectors whose signs are the codes."""
        return self.user_codes, self.item_codes

    def packed_codes(self) -> tuple[np.ndarray, np.ndarray]:
        """uint8 codes of the users [U, f/8] and the items [I, f/8]."""
        users, items = self.relaxed_codes()
        return pack(as_array(users)), pack(as_array(items))

    def stored_arrays(self) -> dict[str, dict[str, np.ndarray]]:
        """What the model folder keeps for the family, without RecBole's padding."""
        users, items = self.packed_codes()
        return {"users": {"codes": users[1:]}, "items": {"codes": items[1:]}}

    @torch.no_grad()
    def load_stored(self, arrays: Arrays, item_rows: np.ndarray, user_rows: np.ndarray) -> None:
        """Go on from a model folder's codes. `item_rows[i]` is the stored row of item i + 1, or -1; users likewise."""
        if self.solver == "alternating" or not self.bounded:
            raise SettingsError(
                f"This {type(self).__name__} model cannot go on from its bits, which are all that its folder keeps. "
                "Train it again, or update it without --epochs."
            )
        self.continuing = True
        for codes, part, rows in ((self.item_codes, "items", item_rows), (self.user_codes, "users", user_rows)):
            stored = arrays[part]["codes"]
            known = rows_with_codes(arrays[part], len(stored), rows)
            codes[known + 1] = _STORED_BIT * torch.from_numpy(unpack(stored[rows[known]])).to(codes)

    def predict(self, interaction: Interaction) -> Tensor:
        users, items = self.relaxed_codes()
        return self.score((signs(users[interaction[self.USER_ID]]) * signs(items[interaction[self.ITEM_ID]])).sum(-1))

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        users, items = self.relaxed_codes()
        return self.score(signs(users[interaction[self.USER_ID]]) @ signs(items).T).view(-1)

    def score(self, dots: Tensor) -> Tensor:
        """1/2 + b.d / 2f: on binary codes, the share of equal bits."""
        return 0.5 + dots / (2 * self.code_length)

    def codes_of(self, users: Tensor) -> Tensor:
        """[Q, f]. The gradient is sparse, so a batch does not pay for the whole table."""
        return torch.nn.functional.embedding(users, self.user_codes, sparse=True)


def signs(relaxed: Tensor) -> Tensor:
    """-1 or +1, with zero counted as +1 as it is in packed codes."""
    return (relaxed >= 0).to(relaxed.dtype).mul_(2).sub_(1)


def fresh_rng() -> np.random.Generator:
    """NumPy's fast generator, seeded from torch's, whose state a checkpoint holds."""
    return np.random.default_rng(int(torch.randint(2**62, ())))
