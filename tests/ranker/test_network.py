import numpy as np
import pytest

from recbole_vq.ranker.network import RankerNetwork


@pytest.mark.parametrize("candidates", [0, 1, 37])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_score_is_the_plain_formula_on_features_held_to_their_range(candidates, order):
    random = np.random.default_rng(candidates)
    shapes = 6, (9, 6), 9, 9, (6, candidates)
    linear, inner, bias, outer, features = (random.standard_normal(shape, dtype=np.float32) for shape in shapes)
    low, high = -random.random(6, dtype=np.float32), random.random(6, dtype=np.float32)

    scores = RankerNetwork(low, high, linear, inner, bias, outer)(np.array(features, order=order))

    held = features.T.clip(low, high)
    np.testing.assert_allclose(scores, held @ linear + (held @ inner.T + bias).clip(0) @ outer, atol=1e-5)


@pytest.mark.parametrize("part", RankerNetwork._fields)
def test_a_network_with_one_part_cut_short_is_refused(part):
    whole = RankerNetwork(*(np.ones(shape, dtype=np.float32) for shape in (6, 6, 6, (9, 6), 9, 9)))

    with pytest.raises(ValueError):
        whole._replace(**{part: getattr(whole, part)[:-1]})(np.ones((6, 4), dtype=np.float32))
