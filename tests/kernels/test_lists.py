import numba
import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recbole_vq.families.binary.kernels.lists import draw_lists
from recbole_vq.families.binary.nn.ragged import list_dots


@pytest.mark.parametrize("max_positives", [None, 4])
def test_lists_deal_out_each_history_once_and_draw_evenly_from_the_rest(max_positives):
    histories = [[1, 2, 5, 6, 7, 8, 11, 12, 13], [], [14], list(range(1, 15))]
    matrix = sp.csr_matrix([np.isin(np.arange(15), history) for history in histories])
    lists = draw_lists(
        matrix,
        max_positives=max_positives,
        negatives_per_list=6000,
        negatives_per_positive=2,
        first_item=1,
        rng=np.random.default_rng(0),
    )
    assert lists.positives.tolist() == ([3, 3, 3, 1, 4, 4, 3, 3] if max_positives else [9, 1, 14])
    dealt = [[] for _ in histories]
    for row, items, count in zip(lists.rows, np.split(lists.items, lists.offsets[1:-1]), lists.positives, strict=True):
        dealt[row] += items[:count].tolist()
        unseen = np.setdiff1d(np.arange(1, 15), histories[row])
        negatives, times = np.unique(items[count:], return_counts=True)
        assert negatives.tolist() == unseen.tolist()
        if len(unseen):
            assert times.sum() == 6000 + 2 * count
            assert times == pytest.approx(times.mean(), rel=0.2)
    assert [sorted(items) for items in dealt] == histories


@pytest.mark.parametrize("threads", [1, 3])
def test_list_dots_and_their_gradients_match_gathering(threads, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    queries, items = torch.randn(200, 24, requires_grad=True), torch.randn(300, 24, requires_grad=True)
    lengths = random.integers(9, size=200)
    ids = random.integers(300, size=lengths.sum(), dtype=np.int32)
    ours = list_dots(queries, items, np.cumsum([0, *lengths]), ids)
    gathered = (queries[np.repeat(np.arange(200), lengths)] * items[ids]).sum(1)
    weights = torch.randn(len(ids))
    torch.testing.assert_close(ours, gathered)
    torch.testing.assert_close(*(torch.autograd.grad(dots @ weights, (queries, items)) for dots in (ours, gathered)))
