"""Masked Hamming distance with a search over rotations."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from limbal.recognition.gabor import CODE_ANGLES

SHIFTS = 16  # each way, of 1.4° each
STEP = np.float32(360 / CODE_ANGLES)
# Daugman's (2007) normalisation by the bits in common. These and the handicap are from benchmarks/recognition.py.
NOMINAL_BITS, FEWEST_BITS = 8192, 1000
SECTORS, SLIP = 8, 2  # an elastic search lets each sector slip by this many shifts
ELASTIC_HANDICAP = 0.052  # how much nearer that freedom brings non-mated pairs
BLOCK = 4096  # sectors that are counted at a time, so that their tallies stay in the processor's cache
FEW_PAIRS = 4000  # NumPy compares this many codes in less time than Numba takes to load

_STARTS = np.array([(shift, 0) for shift in range(2 * SHIFTS + 1)])
_pairs_so_far = 0  # in this process


def search(probe: np.ndarray, references: np.ndarray, *, plain: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The distance of a code (2, angles) to each of (n, 2, angles), and its rotation from each, in degrees.

    The `plain` distance is the share of the n bits seen in both that differ. Fewer bits agree by chance more often, so
    the usual one is 0.5 − (0.5 − plain)·√(n / NOMINAL_BITS) below NOMINAL_BITS. Under FEWEST_BITS both are 0.5.
    """
    return _nearest(probe[None], references, 1, partial(_rigid, nominal=1 if plain else NOMINAL_BITS))


def elastic_search(variants: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for a probe whose geometry is uncertain, given as several codes (k, 2, angles), the likeliest first.

    Each sector takes whichever variant and slip suit it best. The handicap keeps the FMR that of `search`.
    """
    rigid = search(variants[0], references)
    distances, rotations = _nearest(variants, references, SECTORS, _elastic)
    distances += ELASTIC_HANDICAP
    better = distances < rigid[0]
    return np.where(better, distances, rigid[0]), np.where(better, rotations, rigid[1])


def count_bits(
    variants: np.ndarray, references: np.ndarray, starts: np.ndarray, width: int, tallies: np.ndarray
) -> None:
    """Fill `tallies` (2, references, variants, sectors, shifts) with the bits that both show, and those that differ.

    At each shift, sectors of this `width` begin at the columns `starts` (shifts, 2) of the probe and of the reference.
    """
    sectors = tallies.shape[3]
    code, mask = sliding_window_view(variants, sectors * width, axis=-1)[:, :, starts[:, 0]].swapaxes(0, 1)
    for tally, reference in zip(tallies.swapaxes(0, 1), references, strict=True):
        other, other_mask = sliding_window_view(reference, sectors * width, axis=-1)[:, starts[:, 1]]
        both = mask & other_mask
        bits = np.bitwise_count([both, (code ^ other) & both])
        tally[:] = bits.reshape(*bits.shape[:3], sectors, -1).sum(-1).swapaxes(-1, -2)


def _rigid(seen: np.ndarray, differing: np.ndarray, nominal: int) -> np.ndarray:
    return _distance(seen, seen - 2 * differing, nominal)[:, 0, 0]


def _elastic(seen: np.ndarray, differing: np.ndarray) -> np.ndarray:
    surplus = (seen - 2 * differing).max(1)
    for _ in range(SLIP):
        np.maximum(surplus[..., 1:], surplus[..., :-1], out=surplus[..., 1:])
        np.maximum(surplus[..., :-1], surplus[..., 1:], out=surplus[..., :-1])
    return _distance(seen.sum(1).sum(1) / seen.shape[1], surplus.sum(1), NOMINAL_BITS)


def _distance(seen: np.ndarray, surplus: np.ndarray, nominal: int) -> np.ndarray:
    """`surplus` is how many more bits agree than differ."""
    return 0.5 - 0.5 * surplus * (seen >= FEWEST_BITS) / np.sqrt(seen.clip(min=1) * seen.clip(min=nominal))


def _nearest(
    variants: np.ndarray, references: np.ndarray, sectors: int, at_each_shift: Callable[..., np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Each reference's least distance, from 0 to 0.5, and the rotation that gives it."""
    variants, references = checked(variants), checked(references)
    wrapped = np.concatenate([variants[..., -SHIFTS:], variants, variants[..., :SHIFTS]], axis=-1)
    count, size = counter(len(variants) * len(references)), max(BLOCK // (len(variants) * sectors), 1)
    distances, shifts = np.empty((2, len(references)), np.float32)
    for first in range(0, len(references), size):
        block = np.s_[first : first + size]
        tallies = np.empty((2, len(references[block]), len(variants), sectors, 2 * SHIFTS + 1), np.float32)
        count(wrapped, references[block], _STARTS, CODE_ANGLES // sectors, tallies)
        each = at_each_shift(*tallies)
        best = each.argmin(1)
        distances[block], shifts[block] = each[np.arange(len(each)), best], SHIFTS - best
    return distances.clip(0, 0.5), np.where(distances < 0.5, shifts * STEP, 0)


def counter(pairs: int) -> Callable[..., None]:
    """`count_bits`, until there has been enough work to pay for the compiled one. Their counts are the same."""
    global _pairs_so_far
    _pairs_so_far += pairs
    if _pairs_so_far <= FEW_PAIRS:
        return count_bits
    from limbal.recognition import popcount

    return popcount.count_bits


def checked(codes: np.ndarray) -> np.ndarray:
    """The compiled loop checks no bounds."""
    if codes.shape[1:] != (2, CODE_ANGLES):
        raise ValueError(f"expected codes of shape (n, 2, {CODE_ANGLES}), got {codes.shape}")
    return np.ascontiguousarray(codes)
