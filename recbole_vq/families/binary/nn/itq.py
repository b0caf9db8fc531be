"""Iterative quantisation (Gong and Lazebnik, CVPR 2011) of implicit-feedback factors."""

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from recbole_vq.families.binary.kernels.als import als_sweep

_ROTATION_STEPS = 4
_ROTATION_ROWS = 20_000


def improve_rotation(vectors: Tensor, rotation: Tensor) -> Tensor:
    """One ITQ step: the orthogonal R [f, f] that minimises |sign(V R_old) - V R| for `vectors` V [n, f]."""
    left, _, right = torch.linalg.svd((vectors.T @ (vectors @ rotation).sign()).double())
    return (left @ right).to(rotation.dtype)


class RotatedFactors(torch.nn.Module):
    """ALS factors, and the one rotation of both sets that brings them closest to the corners of the cube."""

    users: Tensor
    items: Tensor
    rotation: Tensor

    def __init__(self, interactions: sp.csr_matrix, size: int, *, alpha: float, regularization: float) -> None:
        super().__init__()
        self.interactions, self.alpha, self.regularization = interactions, alpha, regularization
        self.register_buffer("users", torch.zeros(interactions.shape[0], size))
        self.register_buffer("items", 0.01 * torch.randn(interactions.shape[1], size))
        self.register_buffer("rotation", torch.linalg.qr(torch.randn(size, size)).Q)

    def improve(self) -> None:
        """One pass over the interactions, then a few steps on the rotation."""
        users, items = self.users.cpu(), self.items.cpu()
        als_sweep(self.interactions, users.numpy(), items.numpy(), alpha=self.alpha, regularization=self.regularization)
        self.users, self.items = users.to(self.rotation.device), items.to(self.rotation.device)
        used = np.flatnonzero(np.concatenate([self.interactions.getnnz(1), self.interactions.getnnz(0)]))
        rows = torch.from_numpy(used)[torch.randperm(len(used))[:_ROTATION_ROWS]]
        sample = F.normalize(torch.cat([self.users, self.items])[rows])
        for _ in range(_ROTATION_STEPS):
            self.rotation = improve_rotation(sample, self.rotation)

    def forward(self) -> tuple[Tensor, Tensor]:
        """The rotated users [U, f] and items [I, f], each row scaled to the length of a binary code."""
        turn = self.rotation * len(self.rotation) ** 0.5
        return F.normalize(self.users) @ turn, F.normalize(self.items) @ turn
