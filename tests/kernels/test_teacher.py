import numpy as np
import pytest
import scipy.sparse as sp

from recbole_vq.families.counts.kernels import teacher
from recbole_vq.families.counts.kernels.teacher import item_weights, top_unseen


def interactions(density):
    dense = (np.random.default_rng(0).random((80, 30)) < density).astype(np.float32)
    dense[0] = dense[:, 0] = 0
    return dense


def test_with_every_item_a_neighbour_the_weights_are_ease():
    dense = interactions(0.45)
    inverse = np.linalg.inv(dense.T @ dense + 1500 * np.eye(30))
    ease = np.eye(30) - inverse / np.diag(inverse)
    ours = item_weights(sp.csr_matrix(dense), neighbours=100, regularization=1500.0, damping=0).toarray()
    assert ours == pytest.approx(ease, abs=0.002 * ease.max())


def test_each_column_is_a_ridge_regression_on_the_nearest_damped_columns():
    dense = interactions(0.15)
    item_scale = np.maximum(dense.sum(0), 1) ** -0.25
    damped = np.maximum(dense.sum(1, keepdims=True), 1) ** -0.25 * dense * item_scale
    gram = damped.T @ damped
    ours = item_weights(sp.csr_matrix(dense), neighbours=4, regularization=2.0, damping=0.25).toarray()
    for item in range(1, 30):
        near = np.flatnonzero(ours[:, item])
        assert np.sort(gram[item, near]) == pytest.approx(np.sort(np.delete(gram[item], item))[-4:], rel=1e-5)
        ridge = np.linalg.solve(gram[np.ix_(near, near)] + 2 * np.eye(4), gram[near, item])
        assert ours[near, item] == pytest.approx(ridge * item_scale[near] / item_scale[item] ** 0.5, abs=1e-3)
    assert not ours[0].any() and not ours[:, 0].any()


def test_lists_hold_the_best_unseen_items_with_a_positive_score():
    dense, random = interactions(0.1), np.random.default_rng(1)
    weights = (random.standard_normal((30, 30)) * (random.random((30, 30)) < 0.2)).astype(np.float32)
    scores = dense @ weights * (1 - dense)
    order = np.argsort(-scores)[:, :6]
    expected = np.where(np.take_along_axis(scores, order, 1) > 0, order, -1)
    assert (expected[:, -1] >= 0).any() and (expected[1:, -1] < 0).any()
    assert (top_unseen(sp.csr_matrix(dense), sp.csr_matrix(weights), 6) == expected).all()


def test_samples_of_bestsellers_users_give_nearly_the_exact_weights(monkeypatch):
    random = np.random.default_rng(0)
    tastes = random.random((6000, 1)) < 0.5
    matrix = sp.csr_matrix(random.random((6000, 12)) < np.where(tastes == (np.arange(12) < 6), 0.5, 0.05), dtype="f4")
    both = []
    for cap in (6000, 512):
        monkeypatch.setattr(teacher, "_USERS_PER_NEIGHBOUR", cap)
        both.append(item_weights(matrix, neighbours=11, regularization=4.0, damping=0.25).toarray())
    assert 0 < np.linalg.norm(both[0] - both[1]) < 0.3 * np.linalg.norm(both[0])


def test_a_source_keeps_its_largest_weights_and_a_heavy_user_links_only_some_items(monkeypatch):
    matrix, settings = sp.csr_matrix(interactions(0.3)), {"neighbours": 30, "regularization": 4.0, "damping": 0.25}
    whole = item_weights(matrix, **settings).toarray()
    monkeypatch.setattr(teacher, "_WEIGHTS_PER_SOURCE", 5)
    largest = np.abs(whole) >= np.sort(np.abs(whole))[:, -5, None]
    assert (item_weights(matrix, **settings).toarray() == whole * largest).all()
    monkeypatch.setattr(teacher, "_ITEMS_PER_USER", 4)
    assert item_weights(sp.csr_matrix(np.ones((1, 30), dtype="f4")), **settings).nnz == 4 * 3
