"""A code for a user whom training never saw, from the codes of the items in a history."""

import numpy as np

_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)


def bit_shares(codes: np.ndarray) -> np.ndarray:
    """For each bit of uint8 `codes` [n, f/8], the share of the codes that have it set, [f]."""
    counts = np.array([np.bincount(column, minlength=256) for column in codes.T], dtype=np.float64)
    return (counts @ _BITS_OF_BYTE).ravel() / len(codes)


def fold_in(history_codes: np.ndarray, catalogue_shares: np.ndarray) -> np.ndarray:
    """The user's code, uint8 [f/8], from those of the history's distinct items [n >= 1, f/8].

    A bit is set if it is commoner in the history than in the catalogue, whose `bit_shares` are `catalogue_shares`.
    Of all codes, this one puts the history's mean score furthest above the catalogue's. A plain majority would waste
    the bits that most items share.
    """
    shares = np.unpackbits(history_codes, axis=1).mean(0)
    # Where nothing differs, the majority decides, so that a history of one item always gets that item's code.
    return np.packbits(np.where(shares == catalogue_shares, shares >= 0.5, shares > catalogue_shares))
