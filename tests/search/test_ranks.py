import numpy as np
import pytest

from recbole_vq.families.search.ranks import top_rows


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("k", "items"), [(5, 300), (32, 255), (32, 256), (40, 1003), (150, 5000), (150, 90)])
def test_the_best_of_a_row_are_those_of_a_full_sort(k, items, dtype):
    random = np.random.default_rng(k + items)
    plain, priority = random.standard_normal(items), random.permutation(items)
    mostly_hidden = np.where(random.random(items) < 0.98, -np.inf, plain)
    scores = np.array([plain, plain.round(), np.sort(plain), -np.sort(plain), 0 * plain, mostly_hidden], dtype=dtype)

    found, found_scores = top_rows(scores, k, priority)

    expected = np.array([np.lexsort((priority, -row))[:k] for row in scores])
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(found_scores, np.take_along_axis(scores, expected, 1))
