import subprocess
import sys
from functools import partial

import faiss
import numpy as np
import pytest

from recbole_vq import DataError, RecboleVQError
from recbole_vq.codes import clustering, faiss_process
from recbole_vq.codes.precomputed import read_index
from recbole_vq.codes.quantiser import Quantiser, code_statistics, fit_quantiser


def fit(vectors, **options):
    return fit_quantiser(vectors, **{"kind": "OPQ", "positions": 4, "whitening": 0.0, "seed": 1, **options})


def correlated(items, width=16):
    random = np.random.default_rng(0)
    return (random.standard_normal((items, width)) * 0.6 ** np.arange(width) + 3).astype(np.float32)


def error(quantiser, vectors):
    decoded = quantiser.centroids[np.arange(4), quantiser.encode(vectors)].reshape(len(vectors), -1)
    return np.square(quantiser.project(vectors) - decoded).sum(1).mean()


@pytest.mark.parametrize(("items", "width"), [(1, 16), (40, 384), (40, 10), (1682, 16)])
@pytest.mark.parametrize("kind", ["OPQ", "QuickOPQ"])
def test_any_catalogue_fits_quietly(kind, items, width, capfd):
    vectors = np.random.default_rng(0).standard_normal((items, width)).astype(np.float32)
    codes = fit(vectors, kind=kind, whitening=1.0).encode(vectors)
    assert codes.shape == (items, 4)
    assert code_statistics(codes)["colliding_items"] <= 2  # Of 40 items, a pair may meet by chance.
    assert all(line.startswith("Fitting the quantiser") for line in capfd.readouterr().err.splitlines() if line)


@pytest.mark.parametrize(("items", "count", "part"), [(1, 1, 1), (33, 3, 5), (100, 256, 12)])
def test_a_code_names_the_nearest_centroid_and_the_first_among_equals(items, count, part):
    random = np.random.default_rng(0)
    centroids, vectors = random.integers(-2, 3, (4, count, part)), random.integers(-2, 3, (items, 4 * part))
    distances = np.square(vectors.reshape(items, 4, 1, part) - centroids).sum(-1)
    quantiser = Quantiser(np.eye(4 * part), np.ones(4 * part), centroids)
    np.testing.assert_array_equal(quantiser.encode(vectors + 1), distances.argmin(-1))


@pytest.mark.parametrize("whitening", [0.0, 1.0])
def test_the_error_is_as_low_as_that_of_faiss(whitening):
    vectors = np.random.default_rng(0).laplace(size=(3000, 24)) * 0.9 ** np.arange(24)
    quantiser = fit(vectors, kind="QuickOPQ", whitening=whitening)
    projected = quantiser.project(vectors)
    peer = faiss.ProductQuantizer(24, 4, 8)
    peer.cp.min_points_per_centroid = 1
    peer.train(projected)
    assert (
        error(quantiser, vectors)
        < 1.02 * np.square(peer.decode(peer.compute_codes(projected)) - projected).sum(1).mean()
    )


def test_copies_of_one_item_do_not_use_up_the_centroids():
    vectors = np.concatenate([correlated(200), np.zeros((2000, 16), dtype=np.float32)])
    assert error(fit(vectors, kind="QuickOPQ"), vectors) < 1e-8


def test_a_fit_in_steps_is_faisss_fit_in_one_and_shows_its_progress(monkeypatch, capsys):
    monkeypatch.setattr(faiss_process, "APART", False)
    bar = clustering.tqdm
    monkeypatch.setattr(clustering, "tqdm", lambda **options: bar(**options | {"delay": 0, "mininterval": 0}))
    vectors = correlated(700)
    quantiser = fit(vectors)
    shown = capsys.readouterr().err
    assert shown.count("left") > 10
    assert "100%" in shown

    first, last = (faiss.ProductQuantizer(16, 4, 8) for _ in range(2))
    for product in (first, last):
        product.cp.seed = product.cp.min_points_per_centroid = 1
    whole = faiss.OPQMatrix(16, 4)
    whole.pq, whole.niter, whole.niter_pq_0 = first, 10, 10
    start = np.linalg.qr(np.random.default_rng(1).standard_normal((16, 16)))[0].astype(np.float32)
    faiss.copy_array_to_vector(start.ravel(), whole.A)
    whole.train(vectors - vectors.mean(0))
    np.testing.assert_array_equal(quantiser.transform.T.ravel(), faiss.vector_to_array(whole.A))
    last.train(quantiser.project(vectors))
    np.testing.assert_allclose(quantiser.centroids.ravel(), faiss.vector_to_array(last.centroids), atol=1e-5)


def test_faiss_can_be_kept_in_a_process_of_its_own_with_the_same_result(tmp_path, monkeypatch):
    script = """
import sys, numpy as np
from recbole_vq.codes import faiss_process, precomputed, quantiser, text
faiss_process.APART = True
vectors = np.load("vectors.npy")
np.save("codes.npy", quantiser.fit_quantiser(vectors, kind="OPQ", positions=4, whitening=0.0, seed=1).encode(vectors))
loaded = "[name for name in ('faiss', 'torch') if name in __import__('sys').modules]"
print(eval(loaded), faiss_process.with_faiss(eval, f"print('noise') or {loaded}"))
"""
    vectors = correlated(300)
    expected = fit(vectors).encode(vectors)
    np.save("vectors.npy", vectors)
    monkeypatch.setenv("RECBOLE_VQ_CACHE", str(tmp_path))
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[] []\n"
    np.testing.assert_array_equal(np.load("codes.npy"), expected)

    monkeypatch.setattr(faiss_process, "APART", True)
    with pytest.raises(DataError, match="absent.index: is missing"):
        read_index(tmp_path / "absent.index")
    with pytest.raises(RecboleVQError, match="ended with status 3"):
        faiss_process.with_faiss(partial(sys.exit, 3))


@pytest.mark.parametrize("kind", ["OPQ", "QuickOPQ"])
def test_the_rotation_is_orthogonal_and_lowers_the_error(kind):
    vectors = correlated(2000)
    rotated = fit(vectors, kind=kind)
    np.testing.assert_allclose(rotated.transform @ rotated.transform.T, np.eye(16), atol=1e-4)
    assert error(rotated, vectors) < 0.7 * error(fit(vectors, kind="PQ"), vectors)


@pytest.mark.parametrize("kind", ["OPQ", "QuickOPQ"])
def test_whitening_evens_out_the_variance(kind):
    vectors = correlated(500, width=4)
    np.testing.assert_allclose(np.cov(fit(vectors, kind=kind, whitening=1.0).project(vectors).T), np.eye(4), atol=0.1)


@pytest.mark.parametrize("kind", ["PQ", "OPQ", "QuickOPQ"])
def test_whitening_leaves_a_small_catalogue_its_groups(kind):
    random = np.random.default_rng(0)
    groups = np.arange(24) % 4
    vectors = random.standard_normal((4, 96))[groups] + 0.5 * random.standard_normal((24, 96))
    projected = fit(vectors, kind=kind, whitening=1.0).project(vectors)
    cosines = np.corrcoef(projected)[(groups[:, None] == groups) & ~np.eye(24, dtype=bool)]
    assert cosines.mean() > 0.5


@pytest.mark.parametrize("kind", ["OPQ", "QuickOPQ"])
def test_a_seed_fixes_the_fit_with_or_without_the_cache(kind, tmp_path, monkeypatch):
    vectors = correlated(300)
    first = fit(vectors, kind=kind)
    monkeypatch.setenv("RECBOLE_VQ_CACHE", str(tmp_path))
    np.testing.assert_array_equal(fit(vectors, kind=kind).centroids, first.centroids)
    assert not np.array_equal(fit(vectors, kind=kind, seed=2).centroids, first.centroids)


def test_statistics():
    assert code_statistics(np.array([[0, 0], [0, 0], [1, 1], [1, 2]])) == {
        "usage_entropy_bits": 1.25,
        "colliding_items": 2,
    }


def test_an_index_gives_the_codes_that_faiss_stored(tmp_path):
    vectors = correlated(400)
    index = faiss.index_factory(16, "RR16,IVF1,PQ4x8np", faiss.METRIC_INNER_PRODUCT)
    index.train(vectors)
    index.add(vectors)
    faiss.write_index(index, str(tmp_path / "a.index"))
    quantiser, codes = read_index(tmp_path / "a.index")
    np.testing.assert_array_equal(codes, index.sa_encode(vectors))
    assert (quantiser.encode(vectors) == codes).mean() > 0.995


@pytest.mark.parametrize("items", [40, 200])
def test_whitening_keeps_the_topics_of_a_catalogue_with_fewer_items_than_dimensions(items):
    random, topics = np.random.default_rng(0), np.arange(items) % 8
    vectors = random.standard_normal((8, 256))[topics] + random.standard_normal((items, 256))
    projected = fit(vectors, kind="QuickOPQ", whitening=1.0).project(vectors)
    products = projected @ projected.T - 1e9 * np.eye(items)
    assert (topics[products.argmax(1)] == topics).mean() > 0.95
