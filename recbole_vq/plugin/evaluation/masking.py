"""From a loader's sparse matrices to the scores that are ranked. Column 0 is RecBole's padding throughout."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from recbole_vq.families.search.ranks import Pairs, hide


def mask(
    scores: np.ndarray, hidden: csr_matrix, candidates: csr_matrix | None, offered: np.ndarray | None = None
) -> None:
    """Give -inf to all that is not ranked in `scores` [rows, 1 + items]. `offered` [items] is bool; by default all."""
    if candidates is not None:
        chosen = pairs(candidates)
        kept = scores[chosen]
        scores.fill(-np.inf)
        scores[chosen] = kept
    allowed = np.zeros(scores.shape[1], dtype=bool)
    allowed[1:] = True if offered is None else offered
    hide(scores, allowed, pairs(hidden))


def pair_tensors(matrix: csr_matrix) -> tuple[Tensor, Tensor]:
    """The rows and columns of the entries, as RecBole's collector takes held-out items."""
    rows, columns = pairs(matrix)
    return torch.from_numpy(rows), torch.from_numpy(columns)


def pairs(matrix: csr_matrix) -> Pairs:
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr)), matrix.indices.astype(np.int64)
