import subprocess
import sys

import numpy as np

from recbole_vq.kernels.sequence import dot

CALLER = """
import numba
import numpy as np

from recbole_vq.kernels.quick_load import load_kernels_quickly
from recbole_vq.kernels.sequence import dot

load_kernels_quickly()
values = np.float32([1, 2, 3])
print(dot(values, values), sum(dot.stats.cache_hits.values()))
print(numba.njit(lambda values: 2 * dot(values, values))(values))
"""


def test_a_kernel_that_was_loaded_quickly_can_be_compiled_into_another():
    dot(*np.ones((2, 3), dtype=np.float32))
    assert subprocess.check_output([sys.executable, "-c", CALLER], text=True).split() == ["14.0", "1", "28.0"]
