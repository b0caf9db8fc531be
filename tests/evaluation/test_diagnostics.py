import numpy as np
import pytest

from recbole_vq.codes.bits import pack, unpack
from recbole_vq.plugin.evaluation.diagnostics import code_diagnostics


def test_every_byte_once_is_perfect_and_one_code_for_all_is_the_worst():
    assert code_diagnostics(np.arange(256, dtype=np.uint8)[:, None]) == {
        "bit_balance": 1,
        "bit_correlation": 0,
        "distinct_codes": 256,
        "distinct_share": 1,
    }
    assert code_diagnostics(np.full((10, 2), 7, dtype=np.uint8)) == {
        "bit_balance": 0,
        "bit_correlation": 0,
        "distinct_codes": 1,
        "distinct_share": 0.1,
    }


def test_skewed_and_correlated_bits_agree_with_numpy():
    random = np.random.default_rng(0)
    packed = pack(random.standard_normal((20_000, 16)) + random.standard_normal((20_000, 1)) + 0.5)
    codes, found = unpack(packed), code_diagnostics(packed)
    assert found["bit_balance"] == pytest.approx(1 - np.abs(codes.mean(0)).mean(), abs=1e-4)
    assert found["bit_correlation"] == pytest.approx(np.corrcoef(codes.T)[np.triu_indices(16, 1)].mean(), abs=1e-4)
    assert found["distinct_codes"] == len({row.tobytes() for row in packed})
