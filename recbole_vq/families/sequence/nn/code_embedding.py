"""Code to item vector: the mean of one learned table row per code position."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from recbole_vq.codes.quantiser import CENTROIDS, Quantiser
from recbole_vq.codes.words import NO_WORD, byte_rarities
from recbole_vq.families.sequence.nn.alignment import Alignment

_MEASURED_ITEMS = 4096


class CodeEmbedding(nn.Module):
    """v = mean over k of E_k[c_k], for codes [items, D].

    With `centroids` [D, at most 256, part], each row also gets a learned projection of its centroid. That is the same
    as projecting the item's whole quantised text vector, but costs nothing per item. It starts orthogonal, so that
    the item vectors start with the text's own similarities.

    After `add_words`, a code goes on with positions that name words, whose rows are in `words`.
    """

    def __init__(
        self, positions: int, hidden: int, *, scale: float, dropout: float = 0.0, centroids: np.ndarray | None = None
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.table = nn.Parameter(scale * torch.randn(positions, CENTROIDS, hidden))
        self.alignment: Alignment | None = None
        self.words: nn.Parameter | None = None
        self.projection: nn.Parameter | None = None
        if centroids is not None and centroids.size:
            self.projection = nn.Parameter(_orthogonal_projection(centroids, hidden))
            padded = np.pad(centroids, ((0, 0), (0, CENTROIDS - centroids.shape[1]), (0, 0)))
            self.centroids: Tensor
            self.register_buffer("centroids", torch.from_numpy(padded), persistent=False)

    def share_projection(self) -> None:
        """Start as a residual quantiser needs: its centroids add up to the text vector, so one map serves them all."""
        if self.projection is not None:
            self.projection.data.copy_(_orthogonal_projection(self.centroids.numpy()[:1], self.table.shape[2]))

    @torch.no_grad()
    def start_from(self, quantiser: Quantiser, scale: float) -> None:
        """Set the table, at a mean square of `scale`², so that an item is a random projection of its text's vector."""
        centroids = quantiser.centroids
        if not centroids.size:
            return
        projection = _orthogonal_projection(centroids[:1] if quantiser.is_residual else centroids, self.table.shape[2])
        rows = torch.tensor(centroids) @ projection
        self.table.zero_()
        self.table[:, : rows.shape[1]] = scale * (rows / rows.square().mean().sqrt().clamp_min(1e-12))

    @torch.no_grad()
    def add_words(self, codes: np.ndarray) -> None:
        """Give each word in `codes` [items, D + W] a random row, which is the longer the rarer the word is.

        So an item starts with the cosines of its TF-IDF vector too, and they count as much as the other positions.
        """
        positions, _, hidden = self.table.shape
        some = torch.from_numpy(codes[:: 1 + len(codes) // _MEASURED_ITEMS, :positions])
        length = _row_sums(self.tables(), some, torch.ones(some.shape)).norm(dim=1).mean()
        rarities = torch.from_numpy(byte_rarities(codes[:, positions:])).float()
        directions = torch.randn(*rarities.shape, hidden) / hidden**0.5
        self.words = nn.Parameter(length * rarities[:, :, None] * directions)

    def aligned_table(self) -> Tensor:
        return self.table if self.alignment is None else self.alignment(self.table)

    def tables(self) -> Tensor:
        """[D, 256, hidden]: the rows of the quantiser's positions."""
        if self.projection is None:
            return self.aligned_table()
        return torch.bmm(self.centroids, self.projection).add_(self.aligned_table())

    def forward(self, codes: Tensor) -> Tensor:
        weights = torch.ones(codes.shape, device=codes.device)
        if self.training and self.dropout:
            weights = (torch.rand_like(weights) >= self.dropout).float()
            weights += weights.sum(1, keepdim=True) == 0
        shares = weights / weights.sum(1, keepdim=True)
        quantised = len(self.table)
        with torch.autocast(codes.device.type, enabled=False):
            vectors = _row_sums(self.tables(), codes[:, :quantised], shares[:, :quantised])
            if self.words is None:
                return vectors
            named = codes[:, quantised:]
            # The row for no word gets no gradient, and so stays zero.
            return vectors + _row_sums(self.words, named, shares[:, quantised:] * (named != NO_WORD))


def _row_sums(tables: Tensor, codes: Tensor, weights: Tensor) -> Tensor:
    """[items, hidden]: Σ_k weights[:, k] · tables[k, codes[:, k]]."""
    rows = codes + CENTROIDS * torch.arange(len(tables), device=codes.device)
    if codes.device.type == "cpu":
        return _WeightedRows.apply(tables.flatten(0, 1), rows, weights.contiguous())
    return embedding_bag(rows, tables.flatten(0, 1), mode="sum", per_sample_weights=weights)


def _orthogonal_projection(centroids: np.ndarray, hidden: int) -> Tensor:
    """[D, part, hidden]: one random orthogonal map of the whole text vector, cut by code position."""
    projection = torch.empty(len(centroids), centroids.shape[2], hidden)
    nn.init.orthogonal_(projection.flatten(0, 1))
    return projection


class _WeightedRows(torch.autograd.Function):
    """`embedding_bag` on a CPU, with a backward pass that is one too: far quicker there than torch's own scatter."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(rows, weights)
        context.table_rows = len(table)
        return embedding_bag(rows, table.detach(), mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        rows, weights = context.saved_tensors
        # NumPy sorts 16-bit keys by radix, in linear time.
        keys = rows.flatten().numpy().astype(np.min_scalar_type(context.table_rows - 1))
        order = np.argsort(keys, kind="stable")
        counts = np.bincount(keys, minlength=context.table_rows)
        items = torch.from_numpy(order // rows.shape[1])
        offsets = torch.from_numpy(counts.cumsum() - counts)
        shares = torch.from_numpy(weights.numpy().ravel()[order])
        return embedding_bag(items, gradient.contiguous(), offsets, mode="sum", per_sample_weights=shares), None, None
