"""Workarounds for RecBole that no subclass can hold. Importing this package applies those that are process-wide."""

import warnings
from typing import Any

import numpy as np
from scipy.sparse import dok_matrix


def _update(matrix: dok_matrix, entries: dict[tuple[int, int], Any]) -> None:
    rows, columns = np.array(list(entries)).T
    matrix[rows, columns] = list(entries.values())


# RecBole's metrics, interactions and some models use aliases that NumPy 1.24 removed.
for _alias, _kind in {"float": float, "int": int, "bool": np.bool_, "long": np.int_}.items():
    vars(np).setdefault(_alias, _kind)

# LightGCN, NGCF and others fill their graph through a private method that SciPy 1.13 removed.
if not hasattr(dok_matrix, "_update"):
    dok_matrix._update = _update

# Deprecations inside RecBole are nothing that its users can act on.
warnings.filterwarnings("ignore", category=FutureWarning, module=r"recbole\.")
warnings.filterwarnings("ignore", message="The given NumPy array is not writable|torch.sparse", module=r"recbole\.")
