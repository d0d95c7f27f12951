"""Masked Hamming distance with a search over rotations."""

from functools import partial
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from limbal.recognition.gabor import CODE_ANGLES

SHIFTS = 16  # each way, of 1.4° each
STEP = np.float32(360 / CODE_ANGLES)
AMPLE_BITS = 8192
FEWEST_BITS = 1000
SECTORS, SLIP = 8, 2  # an elastic search lets each sector slip by this many shifts
ELASTIC_HANDICAP = 0.052  # how much nearer that freedom brings strangers

Tally = tuple[Any, Any]  # the bits that two codes both show, and those of them that differ


def search(probe: np.ndarray, references: np.ndarray, *, plain: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The distance of a code (2, angles) to each of (n, 2, angles), and its rotation from each, in degrees.

    The `plain` distance is the share of the n bits seen in both that differ. Fewer bits agree by chance more often, so
    the usual one is 0.5 − (0.5 − plain)·√(n / AMPLE_BITS) below AMPLE_BITS. Under FEWEST_BITS both are 0.5.
    """
    distances, shifts = _rigid(_wrapped(probe), _checked(references), 1 if plain else AMPLE_BITS)
    return distances, shifts * STEP


def elastic_search(variants: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for a probe whose geometry is uncertain, given as several codes (k, 2, angles), the likeliest first.

    Each sector takes whichever variant and slip suit it best. The handicap keeps strangers as far as `search` does.
    """
    rigid = search(variants[0], references)
    distances, shifts = _elastic(_wrapped(variants), _checked(references))
    distances += ELASTIC_HANDICAP
    better = distances < rigid[0]
    return np.where(better, distances, rigid[0]), np.where(better, shifts * STEP, rigid[1])


def _checked(codes: np.ndarray) -> np.ndarray:
    """The compiled loops check no bounds."""
    if codes.shape[-2:] != (2, CODE_ANGLES):
        raise ValueError(f"expected codes of shape (..., 2, {CODE_ANGLES}), got {codes.shape}")
    return np.ascontiguousarray(codes)


def _wrapped(codes: np.ndarray) -> np.ndarray:
    codes = _checked(codes)
    return np.concatenate([codes[..., -SHIFTS:], codes, codes[..., :SHIFTS]], axis=-1)


def _popcount(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_count_ones: Any = intrinsic(_popcount)
_compiled: Any = partial(numba.njit, cache=True, nogil=True, fastmath=True, error_model="numpy")


@_compiled
def _add(tally: Tally, code: np.uint64, mask: np.uint64, reference: np.ndarray, angle: int) -> Tally:
    both = mask & reference[1, angle]
    return tally[0] + np.int64(_count_ones(both)), tally[1] + np.int64(_count_ones((code ^ reference[0, angle]) & both))


@_compiled
def _distance(seen: float, surplus: float, ample: int) -> float:
    """`surplus` is how many more bits agree than differ."""
    return 0.5 - 0.5 * surplus / np.sqrt(seen * max(seen, ample)) if seen >= FEWEST_BITS else 0.5


@_compiled
def _rigid(probe: np.ndarray, references: np.ndarray, ample: int) -> tuple[np.ndarray, np.ndarray]:
    count = len(references)
    distances, shifts = np.full(count, 0.5, np.float32), np.zeros(count, np.int8)
    tallies = np.empty((4, 2 * SHIFTS + 1, 2), np.int64)
    for first in range(0, count, 4):  # loading the shifted probe is the slow part, so four references share it
        a, b = references[first], references[min(first + 1, count - 1)]
        c, d = references[min(first + 2, count - 1)], references[min(first + 3, count - 1)]
        for shift in range(2 * SHIFTS + 1):
            in_a = in_b = in_c = in_d = 0, 0
            for angle in range(CODE_ANGLES):
                code, mask = probe[0, np.uint64(angle + shift)], probe[1, np.uint64(angle + shift)]
                in_a, in_b = _add(in_a, code, mask, a, angle), _add(in_b, code, mask, b, angle)
                in_c, in_d = _add(in_c, code, mask, c, angle), _add(in_d, code, mask, d, angle)
            for place, tally in enumerate((in_a, in_b, in_c, in_d)):
                tallies[place, shift, 0], tallies[place, shift, 1] = tally
        for index in range(first, min(first + 4, count)):
            for shift in range(2 * SHIFTS + 1):
                seen, differing = tallies[index - first, shift, 0], tallies[index - first, shift, 1]
                distance = _distance(seen, seen - 2 * differing, ample)
                if distance < distances[index]:
                    distances[index], shifts[index] = distance, SHIFTS - shift
    return distances, shifts


@_compiled
def _elastic(variants: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distances, shifts = np.full(len(references), 0.5, np.float32), np.zeros(len(references), np.int8)
    width, positions = CODE_ANGLES // SECTORS, 2 * SHIFTS + 1
    surpluses, seen = np.empty((SECTORS, positions), np.int64), np.empty(positions, np.int64)
    for index, reference in enumerate(references):
        surpluses[:], seen[:] = -64 * width, 0
        for probe in variants:
            for sector in range(SECTORS):
                for shift in range(positions):
                    tally = 0, 0
                    for step in range(width):
                        angle = np.uint64(sector * width + step)
                        place = angle + np.uint64(shift)
                        tally = _add(tally, probe[0, place], probe[1, place], reference, angle)
                    seen[shift] += tally[0]
                    surpluses[sector, shift] = max(surpluses[sector, shift], tally[0] - 2 * tally[1])
        for shift in range(positions):
            total = 0
            for sector in range(SECTORS):
                total += surpluses[sector, max(shift - SLIP, 0) : shift + SLIP + 1].max()
            distance = _distance(seen[shift] / len(variants), total, AMPLE_BITS)
            if distance < distances[index]:
                distances[index], shifts[index] = max(distance, 0.0), SHIFTS - shift
    return distances, shifts
