"""Code to item vector: the mean of one learned table row per code position."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from recbole_vq.codes.quantiser import CENTROIDS
from recbole_vq.families.sequence.nn.alignment import Alignment


class CodeEmbedding(nn.Module):
    """v = mean over k of E_k[c_k], for codes [items, D].

    With `centroids` [D, at most 256, part], each row also gets a learned projection of its centroid. That is the same
    as projecting the item's whole quantised text vector, but costs nothing per item. It starts orthogonal, so that
    the item vectors start with the text's own similarities.
    """

    def __init__(
        self, positions: int, hidden: int, *, scale: float, dropout: float = 0.0, centroids: np.ndarray | None = None
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.table = nn.Parameter(scale * torch.randn(positions, CENTROIDS, hidden))
        self.alignment: Alignment | None = None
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

    def aligned_table(self) -> Tensor:
        return self.table if self.alignment is None else self.alignment(self.table)

    def tables(self) -> Tensor:
        """[D, 256, hidden]: the rows whose mean is an item's vector."""
        if self.projection is None:
            return self.aligned_table()
        return torch.bmm(self.centroids, self.projection).add_(self.aligned_table())

    def forward(self, codes: Tensor) -> Tensor:
        positions = codes.shape[1]
        rows = codes + CENTROIDS * torch.arange(positions, device=codes.device)
        weights = torch.ones(rows.shape, device=rows.device)
        if self.training and self.dropout:
            weights = (torch.rand_like(weights) >= self.dropout).float()
            weights += weights.sum(1, keepdim=True) == 0
        with torch.autocast(codes.device.type, enabled=False):
            table, shares = self.tables().flatten(0, 1), weights / weights.sum(1, keepdim=True)
            if codes.device.type == "cpu":
                return _WeightedRows.apply(table, rows, shares)
            return embedding_bag(rows, table, mode="sum", per_sample_weights=shares)


def projected_rows(centroids: np.ndarray, hidden: int, *, residual: bool = False) -> Tensor:
    """Tables [D, 256, hidden], of mean square 1, under which an item's vector is a random projection of its text's."""
    rows = torch.tensor(centroids) @ _orthogonal_projection(centroids[:1] if residual else centroids, hidden)
    return nn.functional.pad(rows / rows.square().mean().sqrt().clamp_min(1e-12), (0, 0, 0, CENTROIDS - rows.shape[1]))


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
