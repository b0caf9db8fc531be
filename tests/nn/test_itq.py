import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
import torch

from recbole_vq.families.binary.kernels.als import als_sweep
from recbole_vq.families.binary.nn.itq import improve_rotation


def test_als_never_raises_its_objective_and_ends_at_the_normal_equations():
    random = np.random.default_rng(0)
    dense = (random.random((50, 40)) < 0.15).astype(np.float32)
    users, items = (random.standard_normal((rows, 8), dtype=np.float32) for rows in dense.shape)
    confidence, objectives = 1 + 9 * dense, []
    for _ in range(60):
        als_sweep(sp.csr_matrix(dense), users, items, alpha=10, regularization=2)
        error = (confidence * (dense - users @ items.T) ** 2).sum()
        objectives.append(error + 2 * ((users**2).sum() + (items**2).sum()))
    assert np.diff(objectives).max() < 1e-3
    for item in range(40):
        weighted = users.T * confidence[:, item]
        exact = np.linalg.solve(weighted @ users + 2 * np.eye(8), weighted @ dense[:, item])
        assert items[item] == pytest.approx(exact, abs=0.01)


def test_a_rotation_step_is_procrustes_and_steps_find_a_hidden_cube():
    torch.manual_seed(0)
    skew = 0.15 * torch.randn(8, 8)
    vectors = torch.randn(500, 8).sign() @ torch.linalg.matrix_exp(skew - skew.T)
    rotation = improve_rotation(vectors, torch.eye(8))
    expected = scipy.linalg.orthogonal_procrustes(vectors.numpy(), vectors.sign().numpy())[0]
    assert rotation.numpy() == pytest.approx(expected, abs=1e-4)
    for _ in range(30):
        rotation = improve_rotation(vectors, rotation)
    assert (vectors @ rotation).abs().numpy() == pytest.approx(1, abs=1e-3)
