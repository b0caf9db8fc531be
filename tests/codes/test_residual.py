import faiss
import numpy as np
import pytest

from recbole_vq.codes.quantiser import Quantiser, code_statistics, fit_quantiser


def fit(vectors, **options):
    return fit_quantiser(vectors, **{"kind": "ResidualKMeans", "positions": 3, "whitening": 0.0, "seed": 1, **options})


@pytest.fixture(scope="module")
def vectors():
    return (np.random.default_rng(0).laplace(size=(1700, 40)) * 0.97 ** np.arange(40) + 3).astype(np.float32)


def test_codes_and_their_meaning_are_those_of_a_greedy_search_by_faiss(vectors):
    ours = Quantiser.from_tensors(fit(vectors[:1500], whitening=0.5).tensors())
    theirs = faiss.ResidualQuantizer(40, 3, 8)
    theirs.max_beam_size = 1
    faiss.copy_array_to_vector(ours.centroids.ravel(), theirs.codebooks)
    theirs.is_trained = True
    new = vectors[1500:]
    codes = theirs.compute_codes(ours.project(new))
    np.testing.assert_array_equal(ours.encode(new), codes)
    np.testing.assert_allclose(ours.decode(codes), theirs.decode(codes), atol=1e-5)


def test_it_loses_as_little_as_faiss_and_wastes_no_codes(vectors):
    ours = fit(vectors)
    projected = ours.project(vectors)
    theirs = faiss.ResidualQuantizer(40, 3, 8)
    theirs.max_beam_size = 1
    theirs.cp.min_points_per_centroid = 1
    theirs.train(projected)
    codes = ours.encode(vectors)
    error = np.square(projected - ours.decode(codes)).mean()
    assert error < 1.03 * np.square(projected - theirs.decode(theirs.compute_codes(projected))).mean()
    assert code_statistics(codes)["usage_entropy_bits"] > 7.6


@pytest.mark.parametrize(("items", "width", "levels"), [(1, 16, 3), (40, 384, 32), (40, 10, 1), (41, 1, 4)])
def test_any_catalogue_fits_quietly_and_equal_items_get_equal_codes(items, width, levels, capfd):
    distinct = np.random.default_rng(0).standard_normal((items, width)).astype(np.float32)
    vectors = np.concatenate([distinct, distinct])
    quantiser = fit(vectors, positions=levels, whitening=1.0)
    codes = quantiser.encode(vectors)
    assert codes.shape == (2 * items, levels) and np.isfinite(quantiser.centroids).all()
    assert quantiser.is_residual == (levels > 1)
    np.testing.assert_allclose(quantiser.decode(codes[:items]), quantiser.decode(codes[items:]), atol=1e-5)
    assert "WARNING" not in capfd.readouterr().err
