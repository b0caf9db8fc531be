import numpy as np
import pytest

from recbole_vq.kernels.sorting import largest_first, sort_descending


@pytest.mark.parametrize("size", [0, 1, 2, 3, 57, 400])
def test_selecting_and_sorting_agree_with_numpy(size):
    given = np.random.default_rng(size).integers(-50, 50, size + 3)
    expected = np.sort(given[:size])[::-1]
    for count in {size // 3, size}:
        keys = given.copy()
        largest_first(keys, size, count)
        sort_descending(keys, count)
        assert keys[:count].tolist() == expected[:count].tolist()
        assert sorted(keys[:size]) == sorted(expected) and keys[size:].tolist() == given[size:].tolist()
