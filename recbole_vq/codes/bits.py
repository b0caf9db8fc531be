"""Binary codes packed eight to a byte, and the machine words that Hamming kernels read."""

import numpy as np


def pack(vectors: np.ndarray) -> np.ndarray:
    """Pack the signs of real vectors [n, f] into uint8 [n, f/8]. Zero counts as +1, a set bit."""
    return np.packbits(vectors >= 0, axis=-1)


def unpack(packed: np.ndarray) -> np.ndarray:
    """Expand uint8 [n, f/8] to float32 codes [n, f] of -1 and +1."""
    return 2 * np.unpackbits(packed, axis=-1).astype(np.float32) - 1


def as_words(packed: np.ndarray) -> np.ndarray:
    """Copy uint8 [n, f/8] into uint64 [n, ceil(f/64)]. The spare bits are zero, so they add no distance."""
    rows, width = packed.shape
    words = np.zeros((rows, -(-width // 8)), dtype=np.uint64)
    words.view(np.uint8)[:, :width] = packed
    return words


def as_planes(packed: np.ndarray) -> np.ndarray:
    """`as_words` transposed to [ceil(f/64), n], so that a scan over codes compiles to vector instructions."""
    return np.ascontiguousarray(as_words(packed).T)
