"""How well a set of binary codes uses its bits."""

import numpy as np

from recbole_vq.codes.bits import unpack

_ROWS_AT_ONCE = 16_384


def code_diagnostics(packed: np.ndarray) -> dict[str, float]:
    """Facts about uint8 codes [n, f/8].

    - `bit_balance`: the mean over bits of 1 - |mean of the bit as -1 or +1|. 1 is even use; 0 is constant bits.
    - `bit_correlation`: the mean absolute Pearson correlation over pairs of bits that vary. 0 is no redundancy.
    - `distinct_codes`, and `distinct_share`, their ratio to n. Items that share a code tie for every user.
    """
    rows = len(packed)
    bits = 8 * packed.shape[1]
    mean = np.zeros(bits)
    products = np.zeros((bits, bits))
    for start in range(0, rows, _ROWS_AT_ONCE):
        codes = unpack(packed[start : start + _ROWS_AT_ONCE])
        mean += codes.sum(0)
        products += codes.T @ codes
    mean /= rows
    varies = np.abs(mean) < 1
    covariance = (products / rows - np.outer(mean, mean))[np.ix_(varies, varies)]
    spread = np.sqrt(np.diag(covariance))
    pairs = np.abs(covariance / np.outer(spread, spread))[np.triu_indices(len(spread), 1)]
    distinct = len(np.unique(np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")))
    return {
        "bit_balance": round(float(1 - np.abs(mean).mean()), 4),
        "bit_correlation": round(float(pairs.mean()), 4) if len(pairs) else 0.0,
        "distinct_codes": distinct,
        "distinct_share": round(distinct / rows, 4),
    }
