"""The steps of the ranker's network on either side of its matrix product, each in one pass."""

import numpy as np

from recbole_vq.kernels.jit import kernel


@kernel(error_model="numpy")
def held_to_range(features: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A copy of `features` [features, candidates], with each row clipped to its own bounds."""
    if not len(features) == len(low) == len(high):
        raise ValueError("the range does not suit the features")
    held = np.empty(features.shape, features.dtype)
    for row in range(len(features)):
        given = features[row]
        out = held[row]
        least = low[row]
        most = high[row]
        for column in range(len(given)):
            value = least if given[column] < least else given[column]
            out[column] = most if value > most else value
    return held


@kernel(error_model="numpy")
def add_rectified(hidden: np.ndarray, bias: np.ndarray, outer: np.ndarray, scores: np.ndarray) -> None:
    """scores += outer · max(hidden + bias, 0), for `hidden` [units, candidates]."""
    if not len(hidden) == len(bias) == len(outer):
        raise ValueError("the hidden layer's weights differ in number")
    zero = np.float32(0)
    for unit in range(len(hidden)):
        sums = hidden[unit]
        shift = bias[unit]
        weight = outer[unit]
        for column in range(len(scores)):
            value = sums[column] + shift
            scores[column] += weight * (zero if value < zero else value)
