import numba
import numpy as np
import pytest

from recbole_vq.codes.bits import pack, unpack
from recbole_vq.errors import SettingsError
from recbole_vq.families.binary.settings import BitSettings
from recbole_vq.kernels.threads import over_rows


def test_the_first_bit_is_the_highest_and_zero_is_set():
    packed = pack(np.array([[0.3, -1, -1, -1, -1, -2, 0, -0.1]]))
    assert packed.tolist() == [[0b10000010]]
    assert unpack(packed).tolist() == [[1, -1, -1, -1, -1, -1, 1, -1]]


@pytest.mark.parametrize("length", [0, -8, 12, 1032, 64.0, "64", None, True])
def test_a_bad_code_length_is_refused_with_the_cure(length):
    with pytest.raises(SettingsError, match="multiple of 8 from 8 to 1024"):
        BitSettings.of({"code_length": length})


def test_threads_cover_each_row_once_and_pass_errors_on(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    shares = []
    over_rows(lambda start, stop: shares.append((start, stop)), 1000)
    assert sorted(shares) == [(0, 333), (333, 666), (666, 1000)]
    with pytest.raises(ZeroDivisionError):
        over_rows(lambda start, stop: 1 / (stop - 1000), 1000)
