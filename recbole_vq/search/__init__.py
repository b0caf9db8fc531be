"""Scores, ranks and top k from codes, for evaluation and serving alike."""

import recbole_vq.kernels  # noqa: F401 - finds numba a cache folder
