import numpy as np
import pytest

from recbole_vq.codes.bits import pack, unpack
from recbole_vq.families.binary.kernels.fold_in import bit_shares, fold_in


def uneven_codes(seed, rows, bits):
    random = np.random.default_rng(seed)
    return pack(random.standard_normal((rows, bits)) + random.standard_normal(bits))


@pytest.mark.parametrize("bits", [8, 24, 1024])
def test_bit_shares_are_the_means_of_the_unpacked_bits(bits):
    codes = uneven_codes(0, 300, bits)
    np.testing.assert_allclose(bit_shares(codes), np.unpackbits(codes, axis=1).mean(0))


@pytest.mark.parametrize("seed", range(10))
def test_no_code_sets_the_history_further_above_the_catalogue(seed):
    items = uneven_codes(seed, 60, 8)
    history = items[: 1 + 3 * seed]
    every_code = unpack(np.arange(256, dtype=np.uint8)[:, None])
    leads = (every_code @ unpack(history).T).mean(1) - (every_code @ unpack(items).T).mean(1)
    (code,) = fold_in(history, bit_shares(items))
    assert leads[code] == pytest.approx(leads.max())


def test_a_history_of_one_item_gets_its_code_even_where_a_bit_is_constant():
    items = uneven_codes(0, 20, 64)
    items[:, 0] = 0b1010_1010
    for item in items:
        np.testing.assert_array_equal(fold_in(item[None], bit_shares(items)), item)
