"""Compiled loops: arrays in, arrays out, and no torch.

A module elsewhere that caches a kernel imports this package first, so that numba has a folder for it.
"""

from recbole_vq.kernels.cache import ensure_cache_folder

ensure_cache_folder()
