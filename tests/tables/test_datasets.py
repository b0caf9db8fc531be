from itertools import product

import numpy as np
import pandas as pd
import pytest

from recbole_vq.corpus.readers.datasets import in_core, write_dataset
from recbole_vq.errors import DataError


@pytest.mark.parametrize("seed", range(10))
def test_the_core_is_the_union_of_all_subsets_that_qualify(seed):
    users, items = np.random.default_rng(seed).integers(4, size=(2, 10))
    expected = np.zeros(10, dtype=bool)
    for subset in map(np.array, product([False, True], repeat=10)):
        if 1 not in np.bincount(users[subset]) and not {1, 2} & set(np.bincount(items[subset])):
            expected |= subset
    events = pd.DataFrame({"user_id": users, "item_id": items})
    assert in_core(events, per_user=2, per_item=3).tolist() == expected.tolist()


def test_a_failed_write_leaves_both_old_files(tmp_path):
    write_dataset(tmp_path, pd.DataFrame({"user_id": ["u"], "item_id": ["i"]}), pd.DataFrame({"title": {"i": "Mug"}}))
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    with pytest.raises(DataError):
        write_dataset(tmp_path, pd.DataFrame({"user_id": ["v"], "item_id": ["j"]}), pd.DataFrame({"a:b": {"j": "x"}}))
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before
