"""A blurred iris gives long runs of equal features, which agree with another eye's by chance more often."""

from zlib import crc32

import numpy as np

THINNING_POWER = 1.25  # from the blurred rows of benchmarks/poor_images.py


def thinned(seen: np.ndarray, features: np.ndarray, variety: float) -> np.ndarray:
    """A mask cut down at random to as many features as are really distinct, so that distances allow for the rest.

    `variety` is how much neighbouring features differ, against the least that they do in a focused image.
    """
    if variety >= 1:
        return seen
    return seen & (np.random.default_rng(crc32(features.tobytes())).random(seen.shape) < variety**THINNING_POWER)
