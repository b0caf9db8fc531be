import faiss
import numpy as np
import pytest
import scipy.sparse as sp

from recbole_vq.codes.bits import unpack
from recbole_vq.families.binary.hamming import distances, rank_counts, scores
from recbole_vq.families.search.ranks import UNRANKED


def codes(rows, bits, seed):
    return np.random.default_rng(seed).integers(256, size=(rows, bits // 8), dtype=np.uint8)


def lists(mask):
    matrix = sp.csr_matrix(mask)
    return matrix.indptr, matrix.indices


@pytest.mark.parametrize("bits", [8, 24, 64, 72, 1024])
def test_distances_agree_with_faiss_and_scores_with_the_formula(bits):
    queries, items = codes(7, bits, 0), codes(133, bits, 1)
    index = faiss.IndexBinaryFlat(bits)
    index.add(items)
    expected, order = index.search(queries, len(items))
    assert (np.take_along_axis(distances(queries, items), order, 1) == expected).all()
    assert np.allclose(scores(queries, items), 0.5 + unpack(queries) @ unpack(items).T / (2 * bits), atol=1e-6)


@pytest.mark.parametrize("bits", [8, 136])
@pytest.mark.parametrize("sampled", [False, True])
def test_rank_counts_agree_with_counting_dot_products(bits, sampled):
    queries, items = codes(40, bits, 0), codes(90, bits, 1)
    targets, hidden, drawn = np.random.default_rng(2).random((3, 40, 90)) < np.reshape([0.05, 0.2, 0.3], (3, 1, 1))
    rivals = (drawn | targets if sampled else np.arange(90) >= 1) & ~hidden
    candidates = lists(drawn | targets) if sampled else None
    found = rank_counts(queries, items, lists(targets), hidden=lists(hidden), candidates=candidates, first_item=1)

    dots = unpack(queries) @ unpack(items).T
    expected = [
        ((dots[q, rivals[q]] > dots[q, i]).sum(), (dots[q, rivals[q]] == dots[q, i]).sum())
        if rivals[q, i]
        else (UNRANKED, 1)
        for q, i in zip(*targets.nonzero(), strict=True)
    ]
    assert (UNRANKED, 1) in expected
    assert list(zip(*found, strict=True)) == expected


def test_input_that_the_kernels_would_misread_is_refused():
    queries, items = codes(2, 16, 0), codes(5, 16, 1)
    with pytest.raises(ValueError, match="one width"):
        distances(queries, codes(5, 24, 1))
    with pytest.raises(ValueError, match="uint8"):
        distances(unpack(queries), unpack(items))
    with pytest.raises(ValueError, match=r"\[0, 5\)"):
        rank_counts(queries, items, (np.array([0, 1, 2]), np.array([0, 5])))
    with pytest.raises(ValueError, match="a row for each"):
        rank_counts(queries, items, (np.array([0, 2]), np.array([0, 1])))
