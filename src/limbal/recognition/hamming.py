"""Masked Hamming distance with a search over rotations."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

SHIFTS = 16  # each way, of 1.4° each
AMPLE_BITS = 8192
FEWEST_BITS = 1000


def search(probe: np.ndarray, references: np.ndarray, *, plain: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The distance of a code (2, angles) to each of (n, 2, angles), and its rotation from each, in degrees.

    The `plain` distance is the share of the n bits seen in both that differ. Fewer bits agree by chance more often, so
    the usual one is 0.5 − (0.5 − plain)·√(n / AMPLE_BITS) below AMPLE_BITS. Under FEWEST_BITS both are 0.5.
    """
    distances, shifts = np.empty(len(references), np.float32), np.empty(len(references), np.int8)
    wrapped = np.concatenate([probe[:, -SHIFTS:], probe, probe[:, :SHIFTS]], axis=1)
    _search(wrapped, np.ascontiguousarray(references), 1 if plain else AMPLE_BITS, distances, shifts)
    return distances, -shifts * np.float32(360 / probe.shape[1])


@intrinsic
def _count_ones(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@numba.njit(cache=True, nogil=True, fastmath=True)
def _search(probe: np.ndarray, references: np.ndarray, ample: int, distances: np.ndarray, shifts: np.ndarray) -> None:
    for index in range(len(references)):
        code, mask = references[index, 0], references[index, 1]
        best, best_shift = 0.5, 0
        for shift in range(2 * SHIFTS + 1):
            probe_code, probe_mask = probe[0, shift:], probe[1, shift:]
            seen = differing = np.uint64(0)
            for angle in range(len(code)):
                both = mask[angle] & probe_mask[angle]
                seen += _count_ones(both)
                differing += _count_ones((code[angle] ^ probe_code[angle]) & both)
            if seen >= FEWEST_BITS:
                distance = 0.5 - (0.5 - differing / seen) * np.sqrt(min(seen / ample, 1.0))
                if distance < best:
                    best, best_shift = distance, shift - SHIFTS
        distances[index], shifts[index] = best, best_shift
