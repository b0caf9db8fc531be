"""Which pre-trained table row each centroid of a new quantiser takes: a learned permutation per code position."""

import numpy as np
import torch
from torch import Tensor, nn

from recbole_vq.codes.quantiser import CENTROIDS

_BLEND_SHARPNESS = 0.75


class Alignment(nn.Module):
    """Ê_k = Π_k E_k. Π_k is doubly stochastic while its logits [D, M, M] train, and a bijection at all other times."""

    def __init__(self, logits: Tensor, *, temperature: float, rounds: int, noise: float) -> None:
        super().__init__()
        self.logits = nn.Parameter(logits)
        self.temperature, self.rounds, self.noise = temperature, rounds, noise
        self.permutation: Tensor
        self.register_buffer("permutation", best_bijections(logits))

    def harden(self) -> None:
        self.permutation.copy_(best_bijections(self.logits))

    def forward(self, table: Tensor) -> Tensor:
        if self.training and self.logits.requires_grad:
            gumbel = -torch.log(-torch.log(torch.rand_like(self.logits).clamp_min(1e-20)))
            return sinkhorn((self.logits + self.noise * gumbel) / self.temperature, self.rounds) @ table
        rows = self.permutation + table.shape[1] * torch.arange(len(table), device=table.device)[:, None]
        return table.flatten(0, 1).index_select(0, rows.flatten()).view_as(table)


def sinkhorn(logits: Tensor, rounds: int) -> Tensor:
    """Normalise exp(logits) by columns and by rows in turn, which tends to a doubly stochastic matrix."""
    for _ in range(rounds):
        logits = logits.log_softmax(-2).log_softmax(-1)
    # The floor keeps the result clear of denormal numbers, on which CPUs crawl.
    return logits.clamp_min(-30).exp()


def best_bijections(logits: Tensor) -> Tensor:
    """[D, M]: for each position, the permutation with the greatest sum of logits."""
    from scipy.optimize import linear_sum_assignment

    columns = [linear_sum_assignment(matrix, maximize=True)[1] for matrix in logits.detach().cpu().numpy()]
    return torch.from_numpy(np.stack(columns))


def matching_logits(new: np.ndarray, source: np.ndarray) -> Tensor:
    """Logits that favour the nearest source centroid, for two sets of centroids [D, at most M, part] in one space.

    Squared distances are in units of the usual one between a new centroid and its nearest source centroid.
    """
    distances = torch.cdist(torch.tensor(new), torch.tensor(source)).square()
    distances /= distances.amin(2).mean(1)[:, None, None] + 1e-12
    logits = torch.full((len(new), CENTROIDS, CENTROIDS), -float(distances.max()))
    logits[:, : new.shape[1], : source.shape[1]] = -distances
    return 4 * logits


def blended_rows(table: Tensor, logits: Tensor) -> Tensor:
    """For each new centroid, a mean of the rows of `table` [D, M, hidden], most of it from the nearest centroids.

    A bijection must hand out every row, though a new catalogue lies near few of the source's centroids.
    """
    return (_BLEND_SHARPNESS * logits).softmax(-1) @ table
