import numpy as np
import pytest
import torch

from recbole_vq.families.binary.kernels.smooth_ap import EPSILON
from recbole_vq.families.binary.nn.smooth_ap import pairwise_loss, smooth_ap

LENGTHS, POSITIVES = [1, 4, 12, 60, 300], np.array([1, 2, 5, 9, 40])
OFFSETS = np.cumsum([0, *LENGTHS])


def random_scores(count=OFFSETS[-1]):
    return torch.rand(int(count), dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def naive_ap(scores, positives, k, tau):
    """The paper's equations, with the l x l matrix."""
    length = len(scores)
    ranks = torch.arange(1, min(k, length) + 1)
    spread = (scores[:, None] - scores).abs().sum(1)
    relevance = (((length + 1 - 2 * ranks)[:, None] * scores - spread) / tau).softmax(1)[:, :positives].sum(1)
    return (relevance / ranks * relevance.cumsum(0)).sum() / (relevance.sum() + EPSILON)


def true_ap(scores, positives, k):
    hits = np.flatnonzero(np.argsort(-scores.numpy())[:k] < positives)
    return np.mean([(earlier + 1) / (place + 1) for earlier, place in enumerate(hits)] or [0])


@pytest.mark.parametrize("tau", [0.01, 0.3, 10, 1000])
@pytest.mark.parametrize("levels", [None, 4, 64])
def test_value_and_gradient_match_the_naive_formula_with_and_without_ties(tau, levels):
    scores = (random_scores() if levels is None else (random_scores() * levels).round() / levels).requires_grad_()
    weights = torch.arange(1.0, 6.0, dtype=torch.float64)
    ours = smooth_ap(scores, OFFSETS, POSITIVES, k=10, tau=tau)
    naive = torch.stack([naive_ap(*each, 10, tau) for each in zip(scores.split(LENGTHS), POSITIVES, strict=True)])
    torch.testing.assert_close(ours, naive)
    torch.testing.assert_close(*(torch.autograd.grad(values @ weights, scores)[0] for values in (ours, naive)))


@pytest.mark.parametrize("k", [1, 3, 10])
def test_the_cold_limit_is_the_true_ap(k):
    scores = random_scores()
    expected = [true_ap(*each, k) for each in zip(scores.split(LENGTHS), POSITIVES, strict=True)]
    assert smooth_ap(scores, OFFSETS, POSITIVES, k=k, tau=1e-7).tolist() == pytest.approx(expected, abs=1e-6)


def test_a_list_whose_square_would_fill_terabytes_is_handled():
    scores = random_scores(500_000)
    value = smooth_ap(scores, np.array([0, 500_000]), np.array([250_000]), k=5, tau=1e-9)
    assert value.item() == pytest.approx(true_ap(scores, 250_000, 5), abs=1e-3)
    assert 0 < value.item() < 1


def test_the_pairwise_loss_pairs_negatives_with_positives_in_rotation():
    scores = torch.tensor([0.9, 0.2, 0.5, 0.4, 0.1, 0.7, 0.3, 0.6])
    losses = pairwise_loss(scores, np.array([0, 5, 6, 8]), np.array([2, 1, 1]), tau=0.5)
    by_pair = -torch.tensor([0.9 - 0.5, 0.2 - 0.4, 0.9 - 0.1, 0.3 - 0.6]).div(0.5).sigmoid().log()
    assert losses.tolist() == pytest.approx([by_pair[:3].mean().item(), 0, by_pair[3].item()], abs=1e-6)
