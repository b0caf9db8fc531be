import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recbole_vq.families.binary.nn.hamming_softmax import Targets, hamming_softmax_loss

ITEMS, TEMPERATURE = 150, 0.2
HISTORIES = [[], [3, 9], [5], [1, 2, 149]]
RANKED = np.array([[-1, -1, -1], [7, 4, 100], [-1, -1, -1], [8, 60, -1]], dtype=np.int32)


def codes(bits):
    torch.manual_seed(0)
    return [torch.randn(rows, bits).sign().requires_grad_() for rows in (4, ITEMS)]


def dense_loss(users, items):
    wanted = torch.zeros(4, ITEMS)
    wanted[1, [3, 9, 7, 4, 100]] = torch.tensor([0.2, 0.2, 0.6 * 4 / 7, 0.6 * 2 / 7, 0.6 / 7])
    wanted[2, 5] = 1
    wanted[3, [1, 2, 149, 8, 60]] = torch.tensor([0.4 / 3] * 3 + [0.4, 0.2])
    logits = users @ items[1:].T / (users.shape[1] * TEMPERATURE)
    return torch.nn.functional.cross_entropy(logits, wanted[:, 1:], reduction="sum")


def our_loss(users, items, *, softmax_items=ITEMS, draws, seed=0):
    seen = sp.csr_matrix([np.isin(np.arange(ITEMS), history) for history in HISTORIES])
    return hamming_softmax_loss(
        users,
        items,
        np.arange(4),
        Targets(seen.indptr, seen.indices, RANKED, np.array([4.0, 2.0, 1.0]), 0.4),
        temperature=TEMPERATURE,
        catalogue=np.arange(1, ITEMS),
        softmax_items=softmax_items,
        draws=draws,
        rng=np.random.default_rng(seed),
    )


@pytest.mark.parametrize("bits", [8, 64, 136])
def test_the_loss_is_exact_and_many_draws_give_the_exact_gradient(bits):
    both = codes(bits)
    ours, dense = our_loss(*both, draws=200_000), dense_loss(*both)
    torch.testing.assert_close(ours, dense)
    gradients = [torch.autograd.grad(3 * loss, both) for loss in (ours, dense)]
    torch.testing.assert_close(*gradients, atol=3e-2 / bits, rtol=0)


@pytest.mark.parametrize("softmax_items", [ITEMS, 75])
def test_few_draws_and_a_sampled_catalogue_are_right_on_average(softmax_items):
    both = codes(64)
    losses = [our_loss(*both, softmax_items=softmax_items, draws=16, seed=seed) for seed in range(500)]
    ours, dense = torch.stack(losses).mean(), dense_loss(*both)
    assert ours.item() == pytest.approx(dense.item(), abs=0.03)
    for estimate, exact in zip(torch.autograd.grad(ours, both), torch.autograd.grad(dense, both), strict=True):
        assert (estimate - exact).norm() < 0.06 * exact.norm()
