"""From the values of a sensor, or of a program's floats, to 8-bit greys."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

STRAY = 1e-4  # the share of pixels at each end that may be stuck, or hold a camera's frame counter


def to_8_bits(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Bring values to 0..255.

    A 16-bit file seldom says how many bits the sensor filled, so take the least of 8, 10, 12... that holds them.
    Floats run from 0 to 1, with some overshoot, or else are such counts too. Values that fall well below zero have
    their range centred on it.
    """
    if not np.isfinite(values).all():
        raise ValueError("some pixels are not finite numbers")
    low, high = np.quantile(values, [STRAY, 1 - STRAY], method="nearest").tolist()
    is_centred, counts = -low > high / 4, values.astype(np.float64)
    if values.dtype.kind == "f" and max(high, -low) < 2:
        return np.rint(255 * ((counts + 1) / 2 if is_centred else counts).clip(0, 1)).astype(np.uint8)
    depth = max(8, round(max(high, -low - 1)).bit_length() + is_centred)
    step = 2.0 ** (depth + depth % 2 - 8)
    return (np.floor(np.rint(counts) / step) + 128 * is_centred).clip(0, 255).astype(np.uint8)
